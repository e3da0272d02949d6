package wiring

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/segpurge/segpurge/table"
)

// shortestKey keeps a receipt's holder from guessing the key along with the literals.
const shortestKey = 16

// GivenKey returns --receipt-key, or nothing if there is none.
func (r Receipts) GivenKey() ([]byte, error) {
	if r.ReceiptKey != "" && len(r.ReceiptKey) < shortestKey {
		return nil, table.Refuse(ruleReceipts, "--receipt-key must have at least %d bytes", shortestKey)
	}
	return []byte(r.ReceiptKey), nil
}

// UserKey returns --receipt-key, or else the key in the user's config folder, which it makes on first use.
func (r Receipts) UserKey() ([]byte, error) {
	if key, err := r.GivenKey(); err != nil || len(key) > 0 {
		return key, err
	}
	folder, err := userFolder("XDG_CONFIG_HOME", ".config")
	var key []byte
	if err == nil {
		key, err = keepKey(filepath.Join(folder, "receipt-key"))
	}
	if err != nil {
		return nil, table.Refuse(ruleReceipts, "the receipt key cannot be kept, so give one in SEGPURGE_RECEIPT_KEY: %w", err)
	}
	return key, nil
}

func keepKey(path string) ([]byte, error) {
	if key, err := readKey(path); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	// Two first runs must end with one key, or the receipt of one could never be checked.
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	if key, err := readKey(path); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	key := rand.Text()
	return []byte(key), renameio.WriteFile(path, []byte(key+"\n"), 0o600)
}

func readKey(path string) ([]byte, error) {
	key, err := os.ReadFile(path)
	if key = bytes.TrimSpace(key); err == nil && len(key) < shortestKey {
		err = fmt.Errorf("%s holds fewer than %d bytes", path, shortestKey)
	}
	return key, err
}

// userFolder gives our folder under an XDG base folder. Cron jobs and containers may lack HOME.
func userFolder(variable, underHome string) (string, error) {
	if base := os.Getenv(variable); filepath.IsAbs(base) {
		return filepath.Join(base, "segpurge"), nil
	}
	home := os.Getenv("HOME")
	if home == "" {
		account, err := user.Current()
		if err != nil {
			return "", err
		}
		home = account.HomeDir
	}
	return filepath.Join(home, underHome, "segpurge"), nil
}
