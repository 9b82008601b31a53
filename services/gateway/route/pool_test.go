package route

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
)

func liveExecutor(p *pool, capacity int, commands ...string) *executor {
	e := &executor{pool: p, capacity: capacity, state: up, commands: map[string]bool{}, stop: func() {}}
	for _, command := range commands {
		e.commands[command] = true
	}
	p.add(e)
	return e
}

func TestAgentsTakeTurnsAtAFullExecutor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pool
		e := liveExecutor(&p, 1, "a.b")
		served := make(chan string, 10)
		for _, agent := range []string{"greedy", "greedy", "greedy", "greedy", "greedy", "modest", "late", "modest"} {
			go func() {
				if _, err := p.acquire(t.Context(), demand{agent: agent, command: "a.b"}); err == nil {
					served <- agent
				}
			}()
			synctest.Wait()
		}
		var order []string
		for range 8 {
			order = append(order, <-served)
			p.release(e)
		}
		if want := []string{"greedy", "greedy", "modest", "late", "greedy", "modest", "greedy", "greedy"}; !slices.Equal(order, want) {
			t.Errorf("served %v", order)
		}
	})
}

func TestACallGoesToTheLeastLoadedExecutorThatHasItsCommand(t *testing.T) {
	var p pool
	small, large := liveExecutor(&p, 2, "a.old"), liveExecutor(&p, 6, "a.old", "a.new")
	for range 4 {
		if _, err := p.acquire(t.Context(), demand{command: "a.old"}); err != nil {
			t.Fatal(err)
		}
	}
	if small.load != 1 || large.load != 3 {
		t.Errorf("the loads are %d of 2 and %d of 6", small.load, large.load)
	}
	if e, _ := p.acquire(t.Context(), demand{command: "a.new"}); e != large {
		t.Error("a call went to an executor that lacks its command")
	}
}

func TestAWaiterLeavesWhenItsContextEndsOrItsLastExecutorDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pool
		e := liveExecutor(&p, 0, "a.b")
		ctx, cancel := context.WithCancel(t.Context())
		results := make(chan error)
		for _, ctx := range []context.Context{ctx, t.Context()} {
			go func() {
				_, err := p.acquire(ctx, demand{command: "a.b"})
				results <- err
			}()
		}
		synctest.Wait()
		cancel()
		if err := <-results; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		p.setState(e, down)
		if err := <-results; !errors.Is(err, errNoExecutor) || len(p.turns) > 0 || e.load > 0 {
			t.Errorf("got %v, with %d queues left", err, len(p.turns))
		}
	})
}
