package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func wantsColor(terminal bool) bool {
	return terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// askAtTerminal takes no answer from a pipe.
func (e Env) askAtTerminal() error {
	in, isFile := e.In.(*os.File)
	if !isFile || !isTerminal(in) {
		return errors.New("nothing was changed: there is no terminal to ask on, so pass --yes to go on")
	}
	return ask(in, e.Err)
}

// ask returns nil only for a clear yes.
func ask(in io.Reader, out io.Writer) error {
	fmt.Fprint(out, "Go on? [y/N] ")
	line, err := bufio.NewReader(in).ReadString('\n')
	answer := strings.ToLower(strings.TrimSpace(line))
	if err != nil || answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}
