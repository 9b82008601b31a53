package gateway_test

import (
	"testing"

	"github.com/ahcp-mesh/ahcp/services/mesh"
)

// BenchmarkCall has the client, the host and the executor in one process, so that one profile shows the whole path.
func BenchmarkCall(b *testing.B) {
	for _, command := range []string{"lab.read", "lab.write"} {
		b.Run(command, func(b *testing.B) {
			h, _ := startLab(b, mesh.Config{})
			b.SetParallelism(16)
			b.ReportAllocs()
			b.ResetTimer()
			b.RunParallel(func(calls *testing.PB) {
				for calls.Next() {
					if envelope := h.Call(command, `{"value":"hello"}`); !envelope.OK {
						b.Error(envelope.Err())
					}
				}
			})
		})
	}
}
