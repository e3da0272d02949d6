//go:build integration

package docs_test

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRelativeLinksResolve(t *testing.T) {
	eachPage(t, func(t *testing.T, p page) {
		for _, link := range p.links {
			target, err := url.Parse(link)
			require.NoError(t, err)
			if target.IsAbs() {
				continue
			}
			path := p.path
			if target.Path != "" {
				path = filepath.Join(filepath.Dir(p.path), target.Path)
			}
			_, err = os.Stat(path)
			require.NoError(t, err, link)
			if target.Fragment != "" {
				require.Contains(t, readPage(t, path).anchors, target.Fragment, link)
			}
		}
	})
}
