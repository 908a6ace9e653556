package main

import (
	"fmt"
	"math"
	"time"
)

// since sums the kinds from one on.
func (t *totals) since(first kind) (sum time.Duration) {
	for _, took := range t[first:] {
		sum += took
	}
	return sum
}

// report takes the sides as bare, ours, and then the peers.
func report(sides []*side, times map[*side]*totals) {
	bare, ours := times[sides[0]], times[sides[1]]
	fmt.Printf("%-18s", "replay, in ms")
	for k := range kinds {
		fmt.Printf("%10s", k)
	}
	fmt.Printf("%10s%10s\n", "all", "added")
	// Many agents put only their shell in a sandbox, and leave their file tools unguarded.
	best, bestShellOnly := time.Duration(math.MaxInt64), time.Duration(math.MaxInt64)
	for i, s := range sides {
		fmt.Printf("%-18s", s.name)
		for _, took := range times[s] {
			fmt.Printf("%10d", took.Milliseconds())
		}
		added := times[s].since(read) - bare.since(read)
		fmt.Printf("%10d%10d\n", times[s].since(read).Milliseconds(), added.Milliseconds())
		if i > 1 {
			best, bestShellOnly = min(best, added), min(bestShellOnly, times[s].since(shell)-bare.since(shell))
		}
	}
	verdict := func(name string, ours, theirs time.Duration, target float64) {
		word := "met"
		if ours.Seconds() > target*theirs.Seconds() {
			word = "NOT MET"
		}
		fmt.Printf("%-62s %6.2f  target %.2f  %s\n", name, ours.Seconds()/theirs.Seconds(), target, word)
	}
	added := ours.since(read) - bare.since(read)
	if verdict("serve / bare", ours.since(read), bare.since(read), 1.15); len(sides) > 2 {
		verdict("added time: serve / the best peer", added, best, 0.25)
		verdict("the same, with the peers' reads, searches and edits unguarded", added, bestShellOnly, 0.25)
	}
}
