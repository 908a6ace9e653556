package container

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/containerd/v2/core/leases"
	"github.com/containerd/containerd/v2/core/remotes/docker"
	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/identity"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// image is one that is ready to run.
type image struct {
	name      string
	variables []string
	// top is the snapshot of all its layers.
	top string
}

// findImage prefers a local image, by the name as it is written and then by its long form.
// What it pulls or unpacks is held meanwhile by a lease of the given name.
func (d *daemon) findImage(ctx context.Context, written, lease string, say func(string)) (*image, error) {
	found, err := d.GetImage(ctx, written)
	name := written
	if errdefs.IsNotFound(err) {
		long, parseErr := reference.ParseDockerRef(written)
		if parseErr != nil {
			return nil, fmt.Errorf("--image %s: %w; write a name such as debian:12 or registry.example/team/image:tag", written, parseErr)
		}
		name = long.String()
		found, err = d.GetImage(ctx, name)
	}
	if err != nil && !errdefs.IsNotFound(err) {
		return nil, d.explain("look up the image "+name, err, "see containerd's log")
	}
	if found != nil {
		if ready, err := d.describe(ctx, found); err == nil {
			return ready, nil
		}
	}
	if _, err := d.LeasesService().Create(ctx, leases.WithID(lease), leases.WithExpiration(24*time.Hour)); err != nil {
		return nil, d.explain("fetch the image "+name, err, "see containerd's log")
	}
	defer d.removeLease(ctx, lease)
	ctx = leases.WithLease(ctx, lease)
	if found == nil {
		if found, err = d.pull(ctx, name, say); err != nil {
			return nil, d.explain("pull the image "+name, err, fmt.Sprintf(
				`check the name against "ctr -n %s images ls", or fetch it with "ctr images pull", which can log in`, d.Namespace))
		}
	}
	var ready *image
	if err = found.Unpack(ctx, d.Snapshotter); err == nil {
		ready, err = d.describe(ctx, found)
	}
	if err != nil {
		return nil, d.explain("unpack the image "+name, err,
			"pull it again for this machine's platform, or set CONTAINERD_SNAPSHOTTER=native where overlayfs does not work")
	}
	return ready, nil
}

// describe fails for an image that is not unpacked.
func (d *daemon) describe(ctx context.Context, found containerd.Image) (*image, error) {
	config, err := found.Spec(ctx)
	if err != nil {
		return nil, err
	}
	ready := &image{name: found.Name(), variables: config.Config.Env, top: identity.ChainID(config.RootFS.DiffIDs).String()}
	if ready.top != "" {
		_, err = d.SnapshotService(d.Snapshotter).Stat(ctx, ready.top)
	}
	return ready, err
}

func (d *daemon) pull(ctx context.Context, name string, say func(string)) (containerd.Image, error) {
	say("pulling " + name)
	var blobs sync.Map // of sizes, by digest
	note := images.HandlerFunc(func(_ context.Context, blob ocispec.Descriptor) ([]ocispec.Descriptor, error) {
		blobs.Store(blob.Digest, blob.Size)
		return nil, nil
	})
	var reporting sync.WaitGroup
	defer reporting.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reporting.Go(func() {
		for wait := time.Second; ; wait = min(2*wait, 5*time.Second) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
				say("pulling " + name + ": " + d.progress(ctx, &blobs))
			}
		}
	})
	// As with other engines, a registry on loopback needs no certificate.
	resolver := docker.NewResolver(docker.ResolverOptions{Hosts: docker.ConfigureDefaultRegistries(
		docker.WithPlainHTTP(docker.MatchLocalhost), docker.WithAuthorizer(docker.NewDockerAuthorizer()))})
	found, err := d.Pull(ctx, name, containerd.WithResolver(resolver), containerd.WithImageHandler(note))
	if err == nil {
		say("pulled " + name + ": " + d.progress(ctx, &blobs) + "; unpacking")
	}
	return found, err
}

func (d *daemon) progress(ctx context.Context, blobs *sync.Map) string {
	var have, total int64
	active, _ := d.ContentStore().ListStatuses(ctx) // without them, only whole blobs count
	for key, size := range blobs.Range {
		blob := key.(digest.Digest)
		total += size.(int64)
		if _, err := d.ContentStore().Info(ctx, blob); err == nil {
			have += size.(int64)
		} else if i := slices.IndexFunc(active, func(s content.Status) bool { return strings.HasSuffix(s.Ref, blob.String()) }); i >= 0 {
			have += active[i].Offset
		}
	}
	const megabyte = 1e6
	return fmt.Sprintf("%.1f of %.1f MB", float64(have)/megabyte, float64(total)/megabyte)
}
