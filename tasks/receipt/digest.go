package receipt

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
)

// ErrOtherKey means that a digest was made with another key, so that it cannot be checked with this one.
var ErrOtherKey = errors.New("the receipt was made with another receipt key")

// Digest ties a receipt to its request. The key is not in the receipt: with it, anyone could try likely
// literals, such as e-mail addresses, until one fits.
type Digest struct {
	Algorithm string `json:"algorithm"`
	KeyID     string `json:"keyId"`
	Value     string `json:"value"`
}

// NewDigest makes the digest of a request's fingerprint.
func NewDigest(key, fingerprint []byte) Digest {
	const keyIDLength = 8
	return Digest{
		Algorithm: "HMAC-SHA256",
		KeyID:     sign(key, []byte("key id"))[:keyIDLength],
		Value:     sign(key, fingerprint),
	}
}

// Matches reports whether the digest was made for the request with this fingerprint.
func (d Digest) Matches(key, fingerprint []byte) (bool, error) {
	other := NewDigest(key, fingerprint)
	if other.KeyID != d.KeyID {
		return false, ErrOtherKey
	}
	return hmac.Equal([]byte(other.Value), []byte(d.Value)), nil
}

func sign(key, message []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write(message)
	return hex.EncodeToString(mac.Sum(nil))
}
