package audit

import "testing"

func BenchmarkOpenAndFirstRecord(b *testing.B) {
	folder := b.TempDir()
	for b.Loop() {
		l, err := Open(folder)
		if err != nil || l.Start(Start{Command: "run", Workdir: "/project"}) != nil || l.Close() != nil {
			b.Fatal("no record", err)
		}
	}
}

func BenchmarkWarmRecord(b *testing.B) { benchmarkRecords(b, 1) }

func BenchmarkRecordAfterAnotherWriter(b *testing.B) { benchmarkRecords(b, 2) }

func benchmarkRecords(b *testing.B, writers int) {
	folder := b.TempDir()
	var logs []*Log
	for range writers {
		logs = append(logs, session(b, folder, defaultLimits()))
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if err := logs[i%writers].Call(Call{ID: 1, Tool: "read_file", Target: "/project/src/main.go"}); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkCommandText(b *testing.B) {
	for b.Loop() {
		CommandText("GOFLAGS=-mod=mod go test -run TestName ./... 2>&1 | tail -20", []string{"made-up-value"})
	}
}
