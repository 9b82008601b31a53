package route

import (
	"sync"
	"sync/atomic"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
)

// link is one stream to an executor. Many calls share it, which costs a fraction of a unary RPC for each.
type link struct {
	stream ahcpv1.ExecutorService_ExecuteClient
	// outgoing has no buffer, so an instruction that was not taken from it provably never left.
	outgoing chan *ahcpv1.ExecuteRequest
	ended    <-chan struct{}

	mu      sync.Mutex
	lastID  uint64
	pending map[uint64]chan *ahcpv1.ExecuteResponse
}

// write sends instructions until the stream ends, each after the network rules that are in force.
// A failed send ends the stream, which read then reports.
func (l *link) write(rules *atomic.Pointer[ahcpv1.NetworkRules], rulesChanged <-chan struct{}) {
	var sent *ahcpv1.NetworkRules
	var request *ahcpv1.ExecuteRequest
	for {
		if current := rules.Load(); current != sent {
			if l.stream.Send(&ahcpv1.ExecuteRequest{Instruction: &ahcpv1.ExecuteRequest_Network{Network: current}}) != nil {
				return
			}
			sent = current
		}
		if request != nil && l.stream.Send(request) != nil {
			return
		}
		select {
		case request = <-l.outgoing:
		case <-rulesChanged:
			request = nil
		case <-l.ended:
			return
		}
	}
}

// read hands each answer to whoever still waits for it, until the stream ends.
func (l *link) read() error {
	for {
		response, err := l.stream.Recv()
		if err != nil {
			return err
		}
		l.deliver(response)
	}
}

// deliver never waits, since every call shares the reader. Progress leaves the last place in the channel to the answer.
func (l *link) deliver(response *ahcpv1.ExecuteResponse) {
	l.mu.Lock()
	defer l.mu.Unlock()
	replies, awaited := l.pending[response.GetId()]
	if awaited && response.GetProgress() == nil {
		delete(l.pending, response.GetId())
		replies <- response
	} else if len(replies) < cap(replies)-1 {
		replies <- response
	}
}

// expect returns a new id, and a channel for its answer with room for some reports of progress before it.
func (l *link) expect(reports int) (id uint64, replies <-chan *ahcpv1.ExecuteResponse) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastID++
	l.pending[l.lastID] = make(chan *ahcpv1.ExecuteResponse, reports+1)
	return l.lastID, l.pending[l.lastID]
}

func (l *link) forget(id uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.pending, id)
}

func (l *link) cancel(id uint64) {
	select {
	case l.outgoing <- &ahcpv1.ExecuteRequest{Id: id, Instruction: &ahcpv1.ExecuteRequest_Cancel{Cancel: &ahcpv1.Cancel{}}}:
	case <-l.ended:
	}
}
