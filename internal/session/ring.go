package session

// ring keeps the last size bytes of a stream. Its memory grows only with use.
type ring struct {
	size  int
	data  []byte // the byte at position p is data[p%size]
	total int64
}

func (r *ring) write(data []byte) {
	for len(data) > 0 {
		n := min(len(data), r.size-len(r.data))
		if n > 0 {
			r.data = append(r.data, data[:n]...)
		} else {
			n = copy(r.data[r.total%int64(r.size):], data)
		}
		r.total += int64(n)
		data = data[n:]
	}
}

// first returns the position of the oldest byte that is kept.
func (r *ring) first() int64 { return r.total - int64(len(r.data)) }

// from copies at most limit bytes. Precondition: first() <= position <= total.
func (r *ring) from(position int64, limit int) []byte {
	out := make([]byte, min(int64(limit), r.total-position))
	n := copy(out, r.data[position%int64(r.size):])
	copy(out[n:], r.data)
	return out
}
