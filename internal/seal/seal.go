// Package seal holds the host key, and everything that is encrypted, digested or signed with it.
package seal

import (
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/minio/sio"
	"golang.org/x/crypto/chacha20poly1305"
)

// keyPrefix carries the version of the key's text, and with it of every derivation below.
const keyPrefix = "ahcp-host-key-1:"

const keySize = 32

// Keys are the keys that one host key gives, one for each use.
type Keys struct {
	secret  []byte
	aead    cipher.AEAD
	digests []byte
	signing ed25519.PrivateKey
}

// Generate returns the text of a new host key.
func Generate() string { return keyPrefix + Random() }

// Random returns 32 random bytes in base64.
func Random() string {
	secret := make([]byte, keySize)
	rand.Read(secret)
	return base64.StdEncoding.EncodeToString(secret)
}

// Parse reads the text of a host key.
func Parse(text string) (*Keys, error) {
	encoded, ok := strings.CutPrefix(text, keyPrefix)
	secret, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil || len(secret) != keySize {
		return nil, errors.New("the host key is damaged, or a newer release wrote it")
	}
	k := &Keys{secret: secret}
	k.digests, k.signing = k.Derive("digest"), ed25519.NewKeyFromSeed(k.Derive("sign"))
	k.aead, err = chacha20poly1305.NewX(k.Derive("seal"))
	return k, err
}

// Derive returns a 32-byte key that serves one purpose and tells nothing of the others.
func (k *Keys) Derive(purpose string) []byte {
	key, err := hkdf.Expand(sha256.New, k.secret, purpose, keySize)
	if err != nil {
		panic(err) // Only a key longer than 8160 bytes fails.
	}
	return key
}

// Seal encrypts plain. It opens only for the same place, so a sealed value cannot be moved to another record.
func (k *Keys) Seal(plain []byte, place string) []byte {
	nonce := make([]byte, k.aead.NonceSize(), k.aead.NonceSize()+len(plain)+k.aead.Overhead())
	rand.Read(nonce)
	return k.aead.Seal(nonce, nonce, plain, []byte(place))
}

// Open is the inverse of Seal.
func (k *Keys) Open(sealed []byte, place string) ([]byte, error) {
	size := k.aead.NonceSize()
	if len(sealed) < size {
		return nil, errors.New("the sealed value is cut short")
	}
	plain, err := k.aead.Open(nil, sealed[:size], sealed[size:], []byte(place))
	if err != nil {
		return nil, fmt.Errorf("the value was not sealed with this host key: %w", err)
	}
	return plain, nil
}

// SealStream is Seal for content of any size. Each place is sealed only once.
func (k *Keys) SealStream(plain io.Reader, place string) (io.Reader, error) {
	return sio.EncryptReader(plain, k.streamConfig(place))
}

// OpenStream is the inverse of SealStream.
func (k *Keys) OpenStream(sealed io.Reader, place string) (io.Reader, error) {
	return sio.DecryptReader(sealed, k.streamConfig(place))
}

func (k *Keys) streamConfig(place string) sio.Config {
	return sio.Config{Key: k.Derive("stream " + place), MinVersion: sio.Version20}
}

// Digest identifies a list of parts in 32 hex digits. It is keyed, so a stored digest does not help to guess a secret part.
func (k *Keys) Digest(parts ...string) string {
	mac := hmac.New(sha256.New, k.digests)
	for _, part := range parts {
		mac.Write(append(binary.AppendUvarint(nil, uint64(len(part))), part...))
	}
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// Sign signs a message with Ed25519.
func (k *Keys) Sign(message []byte) []byte {
	return ed25519.Sign(k.signing, message)
}

// Public is the key that checks what Sign made.
func (k *Keys) Public() ed25519.PublicKey {
	return k.signing.Public().(ed25519.PublicKey)
}
