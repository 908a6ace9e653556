package terminal

import (
	"bytes"
	"slices"
	"strings"
)

// A mode is a private mode of the terminal that a question needs in its usual state.
type mode struct {
	number string
	usual  bool
}

var modes = [...]mode{
	{"7", true}, {"25", true}, // long lines wrap, and the cursor shows
	// The rest make the terminal send what nobody typed, or send keys as sequences.
	{"9", false}, {"1000", false}, {"1002", false}, {"1003", false}, {"1004", false},
	{"2004", false}, {"2031", false}, {"2048", false}, {"9001", false},
}

const (
	csi = "\x1b["
	// endSequences ends an open control sequence or string, printer mode, the Tektronix and
	// VT52 modes, and a hold on updates.
	endSequences = "\x18\x1b\\" + csi + "4i" + "\x1b\x03" + "\x1b<" + csi + "?2026l"
	// wholeScreen removes the margins. That moves the cursor, so it is saved meanwhile.
	wholeScreen = "\x1b7" + csi + "?69l" + csi + "r" + "\x1b8"
	// plainText undoes attributes, a link, character sets, insertion and a locked keyboard.
	plainText = csi + "0m" + "\x1b]8;;\x1b\\" + "\x1b%G" + "\x1b(B" + "\x0f" + csi + "4l" + csi + "2l"
	// ownColours is white on black, given directly where that works, since the palette and the
	// default colours can be redefined. Resetting those would undo the user's theme.
	ownColours = csi + "38;5;231;48;5;16m" + csi + "38;2;255;255;255;48;2;0;0;0m"
)

// screen follows the jail's output, to give a program back the modes that it had set before a
// question. Nothing that keeps a question readable depends on it.
type screen struct {
	unusual   [len(modes)]bool
	alternate bool
	// margins and keys are the last sequences that set the scrolling region and xterm's key encoding.
	margins, keys string
	// kitty is set once a program has used that keyboard protocol. Some terminals misread its sequences.
	kitty bool
	// open is the sequence that has begun and not ended, from its escape character on.
	open []byte
}

func (s *screen) follow(output []byte) {
	const escape, longest = 0x1b, 64
	for len(output) > 0 {
		if len(s.open) == 0 {
			start := bytes.IndexByte(output, escape)
			if start < 0 {
				return
			}
			output = output[start:]
		}
		c := output[0]
		output = output[1:]
		switch {
		case c == escape:
			s.open = append(s.open[:0], c)
		case len(s.open) == 1 && c == '[', len(s.open) > 1 && len(s.open) < longest && c >= ' ' && c < '@':
			s.open = append(s.open, c)
		case len(s.open) > 1:
			s.apply(s.open[len(csi):], c)
			s.open = s.open[:0]
		case c == 'c': // a full reset
			*s = screen{}
		default:
			s.open = s.open[:0]
		}
	}
}

func (s *screen) apply(parameters []byte, final byte) {
	switch {
	case (final == 'h' || final == 'l') && bytes.HasPrefix(parameters, []byte("?")):
		for number := range bytes.SplitSeq(parameters[1:], []byte(";")) {
			if i := slices.IndexFunc(modes[:], func(m mode) bool { return m.number == string(number) }); i >= 0 {
				s.unusual[i] = (final == 'h') != modes[i].usual
			} else if string(number) == "1049" {
				s.alternate = final == 'h'
			}
		}
	case final == 'r' && len(bytes.Trim(parameters, "0123456789;")) == 0:
		s.margins = csi + string(parameters) + "r"
	case final == 'm' && bytes.HasPrefix(parameters, []byte(">4")):
		s.keys = csi + string(parameters) + "m"
	case final == 'u' && len(parameters) > 0 && (parameters[0] == '>' || parameters[0] == '='):
		s.kitty = true
	}
}

func (m mode) set(on bool) string {
	if on {
		return csi + "?" + m.number + "h"
	}
	return csi + "?" + m.number + "l"
}

// clear returns what makes the terminal show text as it is, on an empty part of the screen.
func (s *screen) clear() string {
	var out strings.Builder
	out.WriteString(endSequences)
	if s.alternate { // it has no scrollback for a long question
		out.WriteString(csi + "?1049l")
	}
	out.WriteString(wholeScreen + plainText)
	for _, m := range modes {
		out.WriteString(m.set(m.usual))
	}
	if s.keys != "" {
		out.WriteString(csi + ">4;0m")
	}
	if s.kitty {
		out.WriteString(csi + ">0u")
	}
	return out.String() + "\r\n" + csi + "J" + ownColours
}

// restore returns what undoes clear.
func (s *screen) restore() string {
	var out strings.Builder
	out.WriteString(csi + "0m" + csi + "K" + s.keys)
	if s.kitty {
		out.WriteString(csi + "<u")
	}
	if s.alternate {
		out.WriteString(csi + "?1049h")
	}
	if s.margins != "" {
		out.WriteString("\x1b7" + s.margins + "\x1b8")
	}
	for i, m := range modes {
		if s.unusual[i] {
			out.WriteString(m.set(!m.usual))
		}
	}
	return out.String() + string(s.open)
}
