package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"reflect"
	"regexp"
	"strings"
)

// settingsMarker is the last line of the comment of a struct that envconfig fills: its prefix, or "-" for none, and its section.
var settingsMarker = regexp.MustCompile(`(?m)^\+settings (\S+) (.+)$`)

// wordStart finds where envconfig splits a field's name.
var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

func writeSettings(p *page) error {
	files, err := parse("internal/settings/*.go", "internal/engine/*.go", "internal/provider/*/config.go")
	if err != nil {
		return err
	}
	var sections []string
	rows := map[string][][]string{}
	for _, decl := range declarations(files, token.TYPE) {
		marker := settingsMarker.FindStringSubmatch(decl.Doc.Text())
		if marker == nil {
			continue
		}
		prefix, section := marker[1], marker[2]
		if rows[section] == nil {
			sections = append(sections, section)
		}
		for _, field := range decl.Specs[0].(*ast.TypeSpec).Type.(*ast.StructType).Fields.List {
			row, err := settingOf(prefix, field)
			if err != nil {
				return err
			}
			rows[section] = append(rows[section], row)
		}
	}

	p.paragraph("Sluice is set through environment variables, which the chart takes in `settings`. A bad value stops the command, " +
		"and is named. Durations are written as `90s` or `1h30m`. For a default, leave the variable unset rather than empty. " +
		"Give every replica the same timings, and the commands too.")
	p.paragraph("`KUBECONFIG`, the other `OTEL_*` variables and the credentials of [OVHcloud](../providers/ovhcloud.md) and " +
		"[Magnum](../providers/magnum.md) are read as their own tools read them.")
	for _, section := range sections {
		p.heading(section)
		p.table("Variable", "Default", "Meaning")
		for _, row := range rows[section] {
			p.row(row...)
		}
	}
	return nil
}

func settingOf(prefix string, field *ast.Field) (row []string, err error) {
	name := field.Names[0].Name
	if field.Doc == nil || len(field.Names) > 1 {
		return nil, fmt.Errorf("the setting %s needs a line and a comment of its own", name)
	}
	var tag reflect.StructTag
	if field.Tag != nil {
		tag = reflect.StructTag(literalsIn(field.Tag))
	}
	variable := name
	if tag.Get("split_words") == "true" {
		variable = wordStart.ReplaceAllString(name, "${1}_$2")
	}
	variable = strings.ToUpper(cmp.Or(tag.Get("envconfig"), variable))
	if prefix != "-" {
		variable = prefix + "_" + variable
	}
	return []string{code(variable), code(tag.Get("default")), meaning(name, field.Doc.Text())}, nil
}
