package main

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// sharedBy is how many commands must have the same flag for it to be listed once.
const sharedBy = 3

var (
	commandLine = regexp.MustCompile(`(?m)^  ([a-z]+) {2,}\S`)
	flagLine    = regexp.MustCompile(`(?m)^ +(-.*?) {3,}(\S.*)$`)
)

type flag struct{ form, meaning string }

// command is the help of one.
type command struct {
	about, usage string
	flags        []flag
}

func writeCommands(p *page, program string) error {
	commands, global, err := readHelp(program)
	if err != nil {
		return err
	}
	users := map[flag]int{}
	shared := global
	for _, c := range commands {
		for _, f := range c.flags {
			users[f]++
			if users[f] == sharedBy {
				shared = append(shared, f)
			}
		}
	}

	p.paragraph("`sluice COMMAND --help` also has examples. A command reads its [settings](settings.md) from the environment. " +
		"On failure it exits with 1, and gives the cause on standard error. Installed as a plugin, it is `kubectl sluice`.")
	p.heading("Shared flags")
	writeFlags(p, shared)
	for _, c := range commands {
		p.heading(code(c.usage))
		p.paragraph(c.about)
		var own []flag
		var others []string
		for _, f := range c.flags {
			if users[f] < sharedBy {
				own = append(own, f)
			} else {
				others = append(others, code(strings.TrimSuffix(strings.Fields(f.form)[0], ",")))
			}
		}
		if len(others) > 0 {
			p.paragraph("Shared flags: " + strings.Join(others, ", ") + ".")
		}
		writeFlags(p, own)
	}
	return nil
}

func writeFlags(p *page, flags []flag) {
	if len(flags) > 0 {
		p.table("Flag", "Meaning")
	}
	for _, f := range flags {
		p.row(code(f.form), meaning("", f.meaning))
	}
}

// readHelp asks the program. The flags that it returns are those of every command.
func readHelp(program string) (commands []command, global []flag, err error) {
	root, err := output(program, "--help")
	if err != nil {
		return nil, nil, err
	}
	for _, match := range commandLine.FindAllStringSubmatch(section(root, "Available Commands"), -1) {
		if match[1] == "help" {
			continue
		}
		help, err := output(program, match[1], "--help")
		if err != nil {
			return nil, nil, err
		}
		about, _, _ := strings.Cut(help, "\nUsage:\n")
		usage, _, _ := strings.Cut(strings.TrimSpace(section(help, "Usage")), "\n")
		commands = append(commands, command{about: about, usage: strings.TrimSuffix(usage, " [flags]"), flags: flagsOf(help)})
	}
	return commands, flagsOf(root), nil
}

func section(help, title string) string {
	_, rest, _ := strings.Cut(help, "\n"+title+":\n")
	text, _, _ := strings.Cut(rest, "\n\n")
	return text
}

func flagsOf(help string) (flags []flag) {
	for _, match := range flagLine.FindAllStringSubmatch(section(help, "Flags"), -1) {
		flags = append(flags, flag{match[1], match[2]})
	}
	return slices.DeleteFunc(flags, func(f flag) bool { return f.form == "-h, --help" })
}

func output(name string, args ...string) (string, error) {
	cmd := exec.CommandContext(context.Background(), name, args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return string(text), nil
}
