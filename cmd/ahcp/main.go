// Ahcp hosts AHCP surfaces, and calls their commands.
package main

import (
	"os"

	"github.com/ahcp-mesh/ahcp/cmd/ahcp/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
