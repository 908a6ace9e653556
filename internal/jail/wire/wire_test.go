package wire

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"testing"

	"golang.org/x/sys/unix"

	"supervisor/internal/filetools"
	"supervisor/internal/pathguard"
)

// fill gives every field beneath v a value, so that a field of a kind that the
// codec cannot carry fails here and not in a jail.
func fill(v reflect.Value) {
	switch {
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(-3)
	case v.CanUint():
		v.SetUint(200)
	case v.Kind() == reflect.String:
		v.SetString("not \xff UTF-8")
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0))
		fill(v.Index(1))
	default:
		for i := range v.NumField() {
			fill(v.Field(i))
		}
	}
}

func roundTrip[T any](t *testing.T) {
	var sent, received T
	fill(reflect.ValueOf(&sent).Elem())
	data := Marshal(&sent)
	if err := Unmarshal(data, &received); err != nil || !reflect.DeepEqual(sent, received) {
		t.Errorf("%v\n got %+v\nwant %+v", err, received, sent)
	}
	for cut := range len(data) {
		if Unmarshal(data[:cut], new(T)) == nil {
			t.Fatalf("the first %d bytes pass for a message", cut)
		}
	}
}

func TestEveryMessageSurvives(t *testing.T) {
	roundTrip[Request](t)
	roundTrip[Event](t)
}

func TestMessagesCarryDescriptors(t *testing.T) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	sender, receiver := &Conn[Event, Request]{FD: pair[0]}, &Conn[Request, Event]{FD: pair[1]}
	defer receiver.Close()
	image := bytes.Repeat([]byte("larger than a socket's buffer"), 100_000)
	go func() {
		defer sender.Close()
		_ = sender.Send(&Event{Tool: &ToolResult{Read: &filetools.ReadResult{Image: image}}}, pair[1])
	}()
	event, descriptors, err := receiver.Receive()
	if err != nil || len(descriptors) != 1 || !bytes.Equal(event.Tool.Read.Image, image) {
		t.Fatalf("%v, %d descriptors", err, len(descriptors))
	}
	unix.Close(descriptors[0])
	if _, _, err := receiver.Receive(); !errors.Is(err, io.EOF) {
		t.Errorf("after the close: %v", err)
	}
}

func FuzzUnmarshal(f *testing.F) {
	f.Add(Marshal(&Event{Call: 1, Refused: &pathguard.Refusal{Path: "/a"}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Event
		if Unmarshal(data, &first) != nil {
			return
		}
		if err := Unmarshal(Marshal(&first), &second); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%v: %+v became %+v", err, first, second)
		}
	})
}
