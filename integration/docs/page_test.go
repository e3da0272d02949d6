//go:build integration

// Package docs_test runs the commands in README.md and docs/*.md, and follows their links. It needs bash, curl, helm and
// redis-server on PATH. The words after a code fence say what is done with its block:
//
//	sh, or indented  Parsed. Our programs' commands go to their flag parsers, and `go` must name folders that exist.
//	sh run           Run instead. A page's blocks share one bash, in an empty folder, and answer yes to every question.
//	sh run exit=2    It must end with this status, and not 0.
//	sh run lakes     The page starts with these surroundings; see surroundings_test.go.
//	text output      The block that ran last printed these lines, in this order. Runs of spaces count as one, and … is any text.
//	yaml file=NAME   The block is saved under this name, whatever its language.
package docs_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/segpurge/segpurge/integration/internal/programs"
	"github.com/segpurge/segpurge/internal/fixture"
)

func TestMain(m *testing.M) { programs.Main(m) }

type page struct {
	path           string
	blocks         []block
	links, anchors []string
}

type block struct {
	// place is the file and line, and words are those after the fence. An indented block has none.
	place string
	words []string
	text  string
}

func (b block) has(word string) bool { return slices.Contains(b.words, word) }

// setting gives the value of a word such as exit=2.
func (b block) setting(name string) string {
	for _, word := range b.words {
		if value, ok := strings.CutPrefix(word, name+"="); ok {
			return value
		}
	}
	return ""
}

// eachPage runs a subtest for each page of the manual.
func eachPage(t *testing.T, test func(*testing.T, page)) {
	paths, err := filepath.Glob(filepath.Join(fixture.Root(t), "docs", "*.md"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	top, err := filepath.Glob(filepath.Join(fixture.Root(t), "*.md"))
	require.NoError(t, err)
	for _, path := range append(top, paths...) {
		t.Run(filepath.Base(path), func(t *testing.T) { test(t, readPage(t, path)) })
	}
}

// notInAnchor is what GitHub drops from a heading.
var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

func readPage(t *testing.T, path string) page {
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	p := page{path: path}
	addBlock := func(node ast.Node, words []string) {
		place := fmt.Sprintf("%s:%d", filepath.Base(path), 1+bytes.Count(source[:node.Lines().At(0).Start], []byte("\n")))
		p.blocks = append(p.blocks, block{place, words, string(node.Lines().Value(source))})
	}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	require.NoError(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			var words []string
			if node.Info != nil {
				words = strings.Fields(string(node.Info.Value(source)))
			}
			addBlock(node, words)
		case *ast.CodeBlock:
			addBlock(node, nil)
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.Heading:
			title := notInAnchor.ReplaceAllString(strings.ToLower(string(node.Lines().Value(source))), "")
			p.anchors = append(p.anchors, strings.ReplaceAll(title, " ", "-"))
		}
		return ast.WalkContinue, nil
	}))
	return p
}
