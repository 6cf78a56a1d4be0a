package main

import (
	"fmt"
	"go/ast"
	"go/token"
	"strings"
)

const codesFile = "events/codes.go"

func writeReasons(p *page) error {
	files, err := parse(codesFile)
	if err != nil {
		return err
	}
	p.paragraph("Every decision in a plan, a condition or an Event has a code. Codes are stable, and more may be added. " +
		"Messages are for people, and may change. A condition with nothing wrong has the Pool's mode, " +
		"`Growing`, `Shrinking`, `Steady`, `Healthy` or `Enforced` as its reason.")
	for _, group := range declarations(files, token.CONST) {
		title, introduction, _ := strings.Cut(group.Doc.Text(), ".")
		p.heading(title)
		p.paragraph(introduction)
		p.table("Code", "Meaning")
		for _, spec := range group.Specs {
			constant := spec.(*ast.ValueSpec)
			if constant.Doc == nil {
				return fmt.Errorf("%s has no comment", constant.Names[0])
			}
			p.row(code(literalsIn(constant.Values[0])), meaning(constant.Names[0].Name, constant.Doc.Text()))
		}
	}
	return nil
}
