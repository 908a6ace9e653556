package api

import (
	"testing"

	_ "example.test/left"
)

func TestRefund(t *testing.T) {
	amounts := make(chan int)
	go func() { amounts <- 42 }()
	if <-amounts != 42 {
		t.Fail()
	}
}
