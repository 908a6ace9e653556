package containerd

import (
	"archive/tar"
	"bytes"
	_ "crypto/sha256" // for digest
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// Debian is the short name under which ImportDebian leaves its image.
const Debian = "debian:12"

// A Blob is a part of an image. One that the daemon has needs no Content.
type Blob struct {
	oci.Descriptor
	Content *io.SectionReader
}

// Reader reads the blob from its start.
func (b Blob) Reader() *io.SectionReader { return io.NewSectionReader(b.Content, 0, b.Size) }

// Image is the blobs of an image, with its manifest first.
type Image []Blob

func newBlob(mediaType string, content io.ReaderAt, size int64) (Blob, error) {
	b := Blob{oci.Descriptor{MediaType: mediaType, Size: size}, io.NewSectionReader(content, 0, size)}
	var err error
	b.Digest, err = digest.FromReader(b.Reader())
	return b, err
}

func jsonBlob[T any](mediaType string, value T) Blob {
	data, _ := json.Marshal(value) // the specification's types all encode
	b, _ := newBlob(mediaType, bytes.NewReader(data), int64(len(data)))
	return b
}

// NewImage makes an image of layers.
func NewImage(env []string, layers ...Blob) Image {
	config := oci.Image{Platform: oci.Platform{OS: "linux", Architecture: runtime.GOARCH}, Config: oci.ImageConfig{Env: env}, RootFS: oci.RootFS{Type: "layers"}}
	manifest := oci.Manifest{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageManifest}
	for _, layer := range layers {
		config.RootFS.DiffIDs, manifest.Layers = append(config.RootFS.DiffIDs, layer.Digest), append(manifest.Layers, layer.Descriptor)
	}
	configBlob := jsonBlob(oci.MediaTypeImageConfig, config)
	manifest.Config = configBlob.Descriptor
	return append(Image{jsonBlob(oci.MediaTypeImageManifest, manifest), configBlob}, layers...)
}

// Layer packs files. A folder that they only imply is open to all.
func Layer(files fs.FS) (Blob, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	if err := errors.Join(archive.AddFS(files), archive.Close()); err != nil {
		return Blob{}, err
	}
	return newBlob(oci.MediaTypeImageLayer, bytes.NewReader(packed.Bytes()), int64(packed.Len()))
}

// DebianLayer is the system that "scripts/install-tools container" has made with debootstrap.
func DebianLayer() (Blob, error) {
	_, source, _, _ := runtime.Caller(0)
	file, err := os.Open(filepath.Join(filepath.Dir(source), "../../.tools/software/debian_image/rootfs.tar"))
	if err != nil {
		return Blob{}, fmt.Errorf(`%w; run "scripts/install-tools container"`, err)
	}
	info, err := file.Stat()
	if err != nil {
		return Blob{}, err
	}
	return newBlob(oci.MediaTypeImageLayer, file, info.Size())
}

// ImportDebian gives the daemon an image of DebianLayer, and returns that layer.
func (d *Daemon) ImportDebian() (Blob, error) {
	layer, err := DebianLayer()
	if err != nil {
		return layer, err
	}
	return Blob{Descriptor: layer.Descriptor}, d.Import("docker.io/library/"+Debian, NewImage(nil, layer))
}

// Import gives the daemon an image, and passes flags on to "ctr images import".
func (d *Daemon) Import(name string, image Image, flags ...string) error {
	reader, writer := io.Pipe()
	defer func() { _ = reader.Close() }() // it cannot fail
	go func() { writer.CloseWithError(image.pack(name, writer)) }()
	cmd := d.Command(append(append([]string{"images", "import"}, flags...), "-")...)
	cmd.Stdin = reader
	_, err := output(cmd)
	return err
}

// pack writes an OCI image layout.
func (image Image) pack(name string, out io.Writer) error {
	manifest := image[0].Descriptor
	manifest.Annotations = map[string]string{"io.containerd.image.name": name}
	files := map[string]Blob{
		oci.ImageLayoutFile: jsonBlob("", oci.ImageLayout{Version: oci.ImageLayoutVersion}),
		oci.ImageIndexFile:  jsonBlob("", oci.Index{Versioned: specs.Versioned{SchemaVersion: 2}, Manifests: []oci.Descriptor{manifest}}),
	}
	for _, blob := range image {
		if blob.Content != nil {
			files["blobs/"+strings.Replace(blob.Digest.String(), ":", "/", 1)] = blob
		}
	}
	archive := tar.NewWriter(out)
	for file, blob := range files {
		if err := archive.WriteHeader(&tar.Header{Name: file, Mode: 0o644, Size: blob.Size}); err != nil {
			return err
		}
		if _, err := io.Copy(archive, blob.Reader()); err != nil {
			return err
		}
	}
	return archive.Close()
}
