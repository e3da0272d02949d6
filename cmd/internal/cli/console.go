package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/cmd/internal/report"
	"github.com/segpurge/segpurge/cmd/internal/wiring"
	"github.com/segpurge/segpurge/table"
)

// console is the user's end of a command.
type console struct {
	stdin, stdout, stderr *os.File
	json                  bool
	// answered says that stdout has its one document.
	answered bool
	// sql is the request's condition, to mark a fault in.
	sql string
}

// answer prints a command's result: the document for a program, or else the text for a person.
func (c *console) answer(document any, text string) error {
	c.answered = true
	if !c.json {
		_, err := io.WriteString(c.stdout, text)
		return err
	}
	encoder := json.NewEncoder(c.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}

// say prints a message, line by line.
func (c *console) say(format string, args ...any) {
	var text strings.Builder
	for line := range strings.SplitSeq(strings.TrimSuffix(fmt.Sprintf(format, args...), "\n"), "\n") {
		text.WriteString(report.Plain(line) + "\n")
	}
	fmt.Fprint(c.stderr, text.String())
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// confirm returns a refusal unless someone at a terminal says yes.
func (c *console) confirm(ctx context.Context, question string) error {
	const rule = "not-confirmed"
	if !isTerminal(c.stdin) || !isTerminal(c.stderr) {
		return table.Refuse(rule, "there is no terminal to ask on: give --yes to delete")
	}
	fmt.Fprintf(c.stderr, "%s There is no undo. [y/N] ", report.Plain(question))
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(c.stdin).ReadString('\n') // The end of input is a no.
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-typed:
		if line == "y" || line == "yes" {
			return nil
		}
	case <-ctx.Done():
		c.say("")
	}
	return table.Refuse(rule, "the purge was not confirmed")
}

func usage(format string, args ...any) error { return table.Refuse(wiring.RuleUsage, format, args...) }

// tooLate is an error after which something may have changed, so that it is no refusal whatever it wraps.
type tooLate struct{ error }

func (t tooLate) Unwrap() error { return t.error }

// failure is what --json prints in place of a result.
type failure struct {
	ExitStatus int       `json:"exitStatus"`
	Message    string    `json:"error"`
	Rule       string    `json:"rule,omitempty"`
	At         *api.Mark `json:"at,omitempty"`
	RequestID  string    `json:"requestId,omitempty"`
}

// exit reports a command's error, if any, and gives its exit status.
func (c *console) exit(err error) int {
	if err == nil {
		return wiring.ExitDone
	}
	reply, status := api.ErrorOf(err), wiring.ExitFailed
	if _, late := errors.AsType[tooLate](err); !late && reply.Refused() {
		status = wiring.ExitRefused
	} else if !late && errors.Is(err, context.Canceled) {
		reply.Message = "interrupted"
	}
	c.say("segpurge: %s", reply.Message)
	if reply.At != nil {
		fmt.Fprint(c.stderr, report.MarkSQL(c.sql, reply.At.Offset, reply.At.Length))
	}
	if c.json && !c.answered {
		_ = c.answer(failure{status, reply.Message, reply.Rule, reply.At, reply.RequestID}, "") // stderr has the error already.
	}
	return status
}
