package browser

import "context"

// FitViewport gives a new headless window the viewport that the first one has.
func (b *Browser) FitViewport(ctx context.Context, t *Tab) error {
	if !b.Headless {
		return nil
	}
	return b.sizeViewport(ctx, t)
}
