package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"os/exec"
	"runtime"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/cmd/internal/sample"
	"github.com/segpurge/segpurge/cmd/internal/wiring"
)

// serveSample serves the console on the sample table until the context ends.
func serveSample(ctx context.Context, out *console, target *Target, receipts, address string) error {
	if (api.Tokens{}).Check(address) != nil {
		return usage("the demo has no token, so --listen must be a loopback address with a port, such as 127.0.0.1:8090")
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return wiring.AsRefusal(wiring.RuleUsage, err)
	}
	defer listener.Close()
	services, err := target.embed(ctx, &wiring.Receipts{Receipts: receipts, ReceiptKey: rand.Text()})
	if err != nil {
		return err
	}
	defer services.Close()
	routes := api.New(api.Config{Scheduler: services.Scheduler, Redis: services.Redis, Version: wiring.Version(), Example: sample.Where})
	defer routes.Close()

	page := "http://" + listener.Addr().String() + "/"
	out.say("The console is serving a sample table, which is removed at Ctrl-C:")
	if err := out.answer(map[string]string{"url": page}, page+"\n"); err != nil {
		return err
	}
	if isTerminal(out.stdout) && !out.json {
		go openInBrowser(page)
	}
	server := routes.HTTPServer()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func openInBrowser(page string) {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	_ = exec.Command(opener, page).Run() // Without a desktop, the printed address will do.
}
