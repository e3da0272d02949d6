package lakebench

import (
	"crypto/sha256"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func run(command ...string) error {
	if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, output)
	}
	return nil
}

// Segpurge builds the command into a folder, and returns its path.
func Segpurge(dir string) (string, error) {
	binary := filepath.Join(dir, "segpurge")
	return binary, run("go", "build", "-o", binary, "github.com/segpurge/segpurge/cmd/segpurge")
}

// Python returns the interpreter of a virtual environment with the pinned packages, kept in the user's cache folder.
func Python(packages ...string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "segpurge", fmt.Sprintf("python-%.6x", sha256.Sum256([]byte(strings.Join(packages, " ")))))
	python, ready := filepath.Join(dir, "bin", "python"), filepath.Join(dir, "ready")
	if _, err := os.Stat(ready); err == nil {
		return python, nil
	}
	log.Printf("installing %s into %s", strings.Join(packages, " "), dir)
	if err := run("python3", "-m", "venv", "--clear", dir); err != nil {
		return "", err
	}
	if err := run(append([]string{python, "-m", "pip", "install", "--only-binary=:all:"}, packages...)...); err != nil {
		return "", err
	}
	return python, os.WriteFile(ready, nil, 0o600)
}
