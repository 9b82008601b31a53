// Package e2e tests the built binary as its users run it: real processes, real NATS and real Chromium, on loopback.
package e2e
