// Command program is an ordinary program for the host's tests. Its stdin says what it does.
package main

import (
	"crypto/rand"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
)

var (
	runs int
	kept [][]byte
)

func main() {
	input, _ := io.ReadAll(os.Stdin)
	verb, argument, _ := strings.Cut(string(input), " ")
	out, err := do(verb, argument)
	if err != nil {
		out = "error: " + err.Error()
	}
	os.Stdout.WriteString(out)
}

func do(verb, argument string) (string, error) {
	switch verb {
	case "count":
		runs++
		return strconv.Itoa(runs), nil
	case "args":
		return strings.Join(os.Args, "\n"), nil
	case "env":
		return strings.Join(os.Environ(), "\n"), nil
	case "random":
		return rand.Text(), nil
	case "now":
		return strconv.FormatInt(time.Now().Unix(), 10), nil
	case "sleep":
		start := time.Now()
		time.Sleep(20 * time.Millisecond)
		return strconv.FormatInt(time.Since(start).Milliseconds(), 10), nil
	case "exit":
		status, _ := strconv.Atoi(argument)
		os.Stdout.WriteString("partial")
		os.Stderr.WriteString("last words\n")
		os.Exit(status)
	case "panic":
		panic(argument)
	case "hoard":
		for {
			kept = append(kept, make([]byte, 1<<20))
		}
	case "cat":
		content, err := os.ReadFile(argument)
		return string(content), err
	case "tail":
		file, err := os.Open(argument)
		if err != nil {
			return "", err
		}
		if _, err := file.Seek(-3, io.SeekEnd); err != nil {
			return "", err
		}
		content, err := io.ReadAll(file)
		return string(content), err
	case "ls":
		entries, err := os.ReadDir(argument)
		var names []string
		for _, e := range entries {
			names = append(names, e.Type().String()[:1]+e.Name())
		}
		return strings.Join(names, " "), err
	case "write":
		return "", os.WriteFile(argument, []byte("x"), 0o600)
	case "update":
		_, err := os.OpenFile(argument, os.O_RDWR, 0)
		return "", err
	case "remove":
		return "", os.Remove(argument)
	case "leak":
		var files []*os.File
		for {
			file, err := os.Open(argument)
			if err != nil {
				return strconv.Itoa(len(files)), nil
			}
			files = append(files, file)
		}
	}
	return argument, nil
}
