package audit

import (
	"bytes"

	"golang.org/x/sys/unix"
)

// tail is how a file ends.
type tail struct {
	// last is zero if the last whole line is no record. The chain then starts
	// again, and the damage stays for Verify to report.
	last Link
	// torn counts the bytes of a write that never finished.
	torn int64
	// ragged says that the file ends in more bytes without a newline than any write leaves.
	ragged bool
}

func readTail(fd int, size int64) (tail, error) {
	var short [maxTrailer + 1]byte
	end, err := readEnd(fd, size, short[:])
	if err == nil && len(end) > 0 && end[len(end)-1] != '\n' {
		end, err = readEnd(fd, size, make([]byte, maxTrailer+maxLineSize))
	}
	if err != nil {
		return tail{}, err
	}
	newline := bytes.LastIndexByte(end, '\n')
	torn := len(end) - newline - 1
	if torn >= maxLineSize {
		return tail{ragged: true}, nil
	}
	t := tail{torn: int64(torn)}
	if claim, ok := parseTrailer(end[:max(0, newline)]); ok {
		t.last = claim.Link
	}
	return t, nil
}

func readEnd(fd int, size int64, buf []byte) ([]byte, error) {
	buf = buf[:min(size, int64(len(buf)))]
	n, err := unix.Pread(fd, buf, size-int64(len(buf)))
	return buf[:max(0, n)], err
}

func lastInArchive(dir int, number uint64) (Link, error) {
	fd, st, err := openFile(dir, archiveName(number), unix.O_RDONLY)
	if err != nil {
		return Link{}, err
	}
	defer unix.Close(fd)
	end, err := readTail(fd, st.Size)
	return end.last, err
}
