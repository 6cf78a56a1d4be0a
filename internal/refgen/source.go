package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"strings"
)

// parse returns the Go files that match some patterns, tests aside.
func parse(patterns ...string) (files []*ast.File, err error) {
	for _, pattern := range patterns {
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
	}
	return files, nil
}

// declarations returns those of one kind, in order.
func declarations(files []*ast.File, kind token.Token) (all []*ast.GenDecl) {
	for _, file := range files {
		for _, decl := range file.Decls {
			if general, ok := decl.(*ast.GenDecl); ok && general.Tok == kind {
				all = append(all, general)
			}
		}
	}
	return all
}

// literalsIn joins the string literals of an expression.
func literalsIn(expression ast.Node) (text string) {
	for node := range ast.Preorder(expression) {
		if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			part, _ := strconv.Unquote(literal.Value) // it was parsed
			text += part
		}
	}
	return text
}
