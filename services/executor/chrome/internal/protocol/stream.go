package protocol

import (
	"context"
	"io"

	cdpio "github.com/chromedp/cdproto/io"
)

// OpenStream reads a large result that Chrome has kept under a handle.
func OpenStream(ctx context.Context, s *Session, handle cdpio.StreamHandle) io.ReadCloser {
	const chunk = 1 << 20
	reader, writer := io.Pipe()
	go func() {
		defer Post(s, cdpio.Close, cdpio.CloseParams{Handle: handle})
		for {
			part, err := Call(ctx, s, cdpio.Read, cdpio.ReadParams{Handle: handle, Size: chunk})
			if err == nil {
				_, err = writer.Write(part.Data) // It fails once the reader is closed.
			}
			if err != nil || part.EOF {
				writer.CloseWithError(err)
				return
			}
		}
	}()
	return reader
}
