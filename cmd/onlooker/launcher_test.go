package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"onlooker/cmd/onlooker/internal/demo"
	"onlooker/internal/testkit"
)

// launchByPort does the desk's task in a browser that it launches, as Puppeteer would, and then kills.
func launchByPort(ctx context.Context) error {
	browser := exec.Command(os.Getenv("CHROME_PATH"), "--user-data-dir=profile", "--remote-debugging-port=0")
	browser.Args = append(browser.Args, strings.Fields(os.Getenv("FLAGS"))...)
	output, err := browser.StderrPipe()
	if err := errors.Join(err, browser.Start()); err != nil {
		return err
	}
	defer browser.Process.Kill() //nolint:errcheck // it may have gone
	var said string
	if _, err := fmt.Fscanf(output, "\nDevTools listening on %s\n", &said); err != nil {
		return err
	}
	written, err := os.ReadFile("profile/DevToolsActivePort")
	if inProfile := "ws://127.0.0.1:" + strings.Replace(string(written), "\n", "", 1); inProfile != said {
		return errors.Join(fmt.Errorf("the browser said %s, and its profile %s", said, inProfile), err)
	}
	return demo.Work(ctx, said, os.Getenv("DESK"))
}

// launchByPipe starts a browser on the desk, prints its tabs as the debugging pipe gives them, and closes the pipe.
func launchByPipe() error {
	browser := exec.Command(os.Getenv("CHROME_PATH"), "--remote-debugging-pipe", "--headless", os.Getenv("DESK"))
	theirCommands, commands, err := os.Pipe()
	answers, theirAnswers, otherErr := os.Pipe()
	browser.Stderr, browser.ExtraFiles = os.Stderr, []*os.File{theirCommands, theirAnswers}
	if err := errors.Join(err, otherErr, browser.Start(), theirAnswers.Close()); err != nil {
		return err
	}
	// The start page has no address until it has begun to load, so this asks until it has one.
	reader, answer := bufio.NewReader(answers), ""
	for deadline := time.Now().Add(testkit.Patience); err == nil && time.Now().Before(deadline); {
		fmt.Fprint(commands, `{"id":1,"method":"Target.getTargets"}`+"\x00")
		answer, err = reader.ReadString(0)
		if strings.Contains(answer, `"url":"`+os.Getenv("DESK")) {
			break
		}
	}
	fmt.Println(strings.TrimSuffix(answer, "\x00"))
	return errors.Join(err, commands.Close(), browser.Wait())
}
