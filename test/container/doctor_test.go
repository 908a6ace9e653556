//go:build software

package container_test

import (
	"testing"

	"supervisor/test/containerd"
)

func TestTheDoctorProvesTheWallsOnAnImage(t *testing.T) {
	bothUsers(t, func(h *host) {
		const doctor, image = "DBUS_SESSION_BUS_ADDRESS=unix:path=$TOP/bus supervisor doctor", "local.test/doctor:1"
		h.must(shared.Import(image, containerd.NewImage(nil, h.bareLayer())))
		h.expect(doctor+" --image "+image, 0, "ok    container    refused", "ok    containerd   version", "use the container backend")
		h.expect("CONTAINERD_ADDRESS=$TOP/none "+doctor, 0, "note  containerd", "CONTAINERD_ADDRESS")
		h.expect(`is "$(ls -A ~ | xargs)" ".gitconfig .ssh"`, 0)
	})
}
