package child

import (
	"errors"
	"os"
	"strings"
)

const tailLines = 30

// capture is the part of a file that one run has written.
type capture struct {
	path  string
	start int64
}

func (c *capture) open(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	c.path, c.start = path, info.Size()
	return file, nil
}

// read returns the error as text, since what it reads is only searched or quoted.
func (c *capture) read() string {
	data, err := os.ReadFile(c.path)
	if err != nil {
		return err.Error()
	}
	return string(data[min(c.start, int64(len(data))):])
}

// Log returns what this run has logged so far.
func (p *Process) Log() string { return p.log.read() }

// Output returns what this run has written to its OutputFile so far.
func (p *Process) Output() string { return p.output.read() }

// Tail quotes the end of the log, and its first line too: a refused flag is
// named there, above pages of usage text.
func (p *Process) Tail() string {
	lines := strings.Split(strings.TrimSpace(p.Log()), "\n")
	if len(lines) > tailLines+1 {
		lines = append([]string{lines[0], "..."}, lines[len(lines)-tailLines:]...)
	}
	return "from " + p.log.path + ":\n  " + strings.Join(lines, "\n  ")
}
