package redact

import (
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func randomText(seed byte, length int) string {
	raw := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(raw)
	return base64.StdEncoding.EncodeToString(raw)[:length]
}

func BenchmarkWriter(b *testing.B) {
	const size = 1 << 20
	var log strings.Builder
	for i := 0; log.Len() < size; i++ {
		fmt.Fprintf(&log, "%06d compiling src/module%d/token_store.go: took %d ms, see https://ci.example/%x\n", i, i%97, i%811, i*7919)
	}
	several := []string{awkward, wrapped(randomText(1, 3200), 64, "\n")}
	for i := range byte(8) {
		several = append(several, "key_"+randomText(2+i, 36))
	}
	repeating := []string{strings.Repeat("a", 4000) + "b"}
	for _, c := range []struct {
		name   string
		values []string
		text   string
		write  int
	}{
		{"log/one", []string{token}, log.String(), 32 << 10},
		{"log/ten", several, log.String(), 32 << 10},
		{"base64/ten", several, wrapped(randomText(0, size/8), 76, "\n"), 32 << 10},
		{"hostile/values", []string{token}, strings.Repeat(token, size/len(token)), 32 << 10},
		{"hostile/prefixes", repeating, strings.Repeat("a", size), 32 << 10},
		{"hostile/bytes", repeating, strings.Repeat("a", size), 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			w, text := redactorOf(c.values...).Writer(io.Discard), []byte(c.text)
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				for piece := range slices.Chunk(text, c.write) {
					_, _ = w.Write(piece)
				}
			}
		})
	}
}

func BenchmarkNew(b *testing.B) {
	for name, value := range map[string]string{"token": token, "key": wrapped(randomText(1, 3200), 64, "\n")} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				redactorOf(value)
			}
		})
	}
}
