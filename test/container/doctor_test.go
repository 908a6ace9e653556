//go:build software

package container_test

import "testing"

func TestTheDoctorProvesTheWallsOnAnImage(t *testing.T) {
	bothUsers(t, func(h *host) {
		const doctor = "DBUS_SESSION_BUS_ADDRESS=unix:path=$TOP/bus supervisor doctor"
		h.expect(doctor+" --image "+h.image(nil, h.bareLayer()), 0, "ok    container    refused", "ok    containerd   version", "use the container backend")
		h.expect("CONTAINERD_ADDRESS=$TOP/none "+doctor, 0, "note  containerd", "CONTAINERD_ADDRESS")
		h.expect(`is "$(ls -A ~ | xargs)" ".gitconfig .ssh"`, 0)
	})
}
