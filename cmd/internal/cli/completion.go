package cli

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish. Add the output to the shell's start-up file."`
}

// completionScripts have the shell ask segpurge itself, which answers when COMP_LINE is set.
var completionScripts = map[string]string{
	"bash": "complete -C segpurge segpurge\n",
	"zsh":  "autoload -U +X bashcompinit && bashcompinit\ncomplete -C segpurge segpurge\n",
	"fish": "complete -f -c segpurge -a '(env COMP_LINE=(commandline -cp) segpurge)'\n",
}

func (c *completionCommand) Run(out *console) error {
	script := completionScripts[c.Shell]
	return out.answer(map[string]string{"script": script}, script)
}
