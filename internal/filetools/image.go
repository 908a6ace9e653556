package filetools

import (
	"fmt"
	"strings"
)

// imageType gives the MIME type of an image that starts with head, or "".
func imageType(head string) string {
	switch {
	case strings.HasPrefix(head, "\x89PNG\r\n\x1a\n"):
		return "image/png"
	case strings.HasPrefix(head, "\xff\xd8\xff"):
		return "image/jpeg"
	case strings.HasPrefix(head, "GIF87a") || strings.HasPrefix(head, "GIF89a"):
		// Text can start with these letters too.
		if checkText(head) != nil {
			return "image/gif"
		}
	case len(head) >= 12 && head[:4] == "RIFF" && head[8:12] == "WEBP":
		return "image/webp"
	}
	return ""
}

func readImage(f file, mimeType string) (ReadResult, error) {
	if f.size > MaxImageBytes {
		return ReadResult{}, fmt.Errorf("the image has %d bytes and the limit is %d MiB; make a smaller copy in bash", f.size, MaxImageBytes>>20)
	}
	image, err := f.readAt(make([]byte, f.size), 0)
	return ReadResult{Image: image, MIMEType: mimeType, FileSizeBytes: f.size}, err
}
