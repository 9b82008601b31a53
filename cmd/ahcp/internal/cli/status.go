package cli

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/ahcp-mesh/ahcp/surface"
)

// quietFor is how long a call may take before the user is shown that it is still running.
const quietFor = time.Second

// status shows a person that a long call is alive, and how far it has come. On a terminal it is one line that is redrawn.
// Elsewhere it is a line for each report, and with JSON output nothing.
type status struct {
	*app
	name    string
	started time.Time
	// width is zero if standard error is no terminal.
	width int

	mu       sync.Mutex
	progress surface.Progress
	drawn    bool
	timer    *time.Timer
}

func (a *app) startStatus(name string) *status {
	s := &status{app: a, name: name, started: time.Now()}
	if s.width, _, _ = term.GetSize(int(os.Stderr.Fd())); s.width > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.timer = time.AfterFunc(quietFor, s.redraw)
	}
	return s
}

// listener returns nil if nobody would see the progress.
func (s *status) listener() func(surface.Progress) {
	if s.width <= 0 && s.json {
		return nil
	}
	return func(p surface.Progress) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.progress = p; s.width <= 0 {
			s.app.notef("%s", s.text())
		}
	}
}

func (s *status) text() string {
	text := s.name
	if p := s.progress; p.Total > 0 {
		text += fmt.Sprintf(" %.0f%%", 100*p.Done/p.Total)
	}
	if s.progress.Message != "" {
		text += " " + s.progress.Message
	}
	return harmless(oneLine(text))
}

func (s *status) redraw() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		fmt.Fprintf(s.stderr, "\r\x1b[K%.*s", s.width-1, time.Since(s.started).Truncate(time.Second).String()+" "+s.text())
		s.drawn = true
		s.timer.Reset(200 * time.Millisecond)
	}
}

func (s *status) erase() {
	if s.drawn {
		fmt.Fprint(s.stderr, "\r\x1b[K")
		s.drawn = false
	}
}

// notef prints a remark above the line.
func (s *status) notef(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
	s.app.notef(format, args...)
}

func (s *status) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.erase(); s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}
