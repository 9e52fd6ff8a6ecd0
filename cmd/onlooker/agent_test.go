package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"
	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"onlooker/cmd/onlooker/internal/demo"
	"onlooker/internal/testkit"
)

// agentMain does each of its arguments in turn. One that names no step is a URL to visit.
func agentMain() {
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	browser := os.Getenv("ONLOOKER_CDP_WS")
	for _, step := range os.Args[1:] {
		var err error
		switch step {
		case "work":
			err = demo.Work(ctx, browser, os.Getenv("DESK"))
			fmt.Println("The request is marked ready.")
		case "reset":
			err = resetDesk(ctx)
		case "launch-by-port":
			err = launchByPort(ctx)
		case "launch-by-pipe":
			err = launchByPipe()
		case "crash":
			err = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		case "kill-browser":
			err = killBrowser(ctx, browser)
		case "await-signal":
			received := make(chan os.Signal, 1)
			signal.Notify(received, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
			fmt.Println("listening")
			fmt.Println("received", <-received)
		default:
			allocator, _ := remote.NewAllocator(ctx, browser, remote.NoModifyURL)
			tab, _ := chromedp.NewContext(allocator, chromedp.WithErrorf(func(string, ...any) {}))
			err = chromedp.Do(tab, chromedp.Navigate(step))
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, "agent:", err)
			os.Exit(1)
		}
	}
	cancel()
}

func resetDesk(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, os.Getenv("DESK")+"/reset", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// killBrowser asks the browser that the agent was given for its own process, and kills that.
func killBrowser(ctx context.Context, browser string) error {
	conn, _, err := websocket.Dial(ctx, browser, nil) //nolint:bodyclose // the connection owns it
	if err != nil {
		return err
	}
	var reply struct {
		Result struct {
			ProcessInfo []struct {
				Type string
				ID   int
			}
		}
	}
	if err := errors.Join(wsjson.Write(ctx, conn, map[string]any{"id": 1, "method": "SystemInfo.getProcessInfo"}), wsjson.Read(ctx, conn, &reply)); err != nil {
		return err
	}
	for _, process := range reply.Result.ProcessInfo {
		if process.Type == "browser" && process.ID > 1 {
			fmt.Println("killing the browser")
			return syscall.Kill(process.ID, syscall.SIGKILL)
		}
	}
	return errors.New("the browser did not name its process")
}
