package mcp_test

import "testing"

// strayProgram looks ended in /proc: nobody may inspect it, and its first thread has exited.
// It prints a line once that is so, and reads .env once there is a file "go".
const strayProgram = `gcc -static -pthread -o stray -x c - <<'C'
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>
static pthread_t first;
static void *lurk(void *unused) {
    pthread_join(first, 0);
    if (write(1, "\n", 1) != 1) _exit(1);
    while (access("go", F_OK)) usleep(10000);
    _exit(execl("/bin/sh", "sh", "-c", "cat .env > late 2>&1; touch done", (char *)0));
}
int main(void) {
    pthread_t second; first = pthread_self(); pthread_create(&second, 0, lurk, 0);
    syscall(SYS_exit, 0);
}
C
chmod 111 stray`

func TestALeftoverProcessGetsNoLaterCallsGrant(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.Must(strayProgram)
		s := h.serve()
		s.works("read -r < <(exec ./stray 2>&1)")
		const granted = "cat .env && touch go && until [ -e done ]; do sleep 0.01; done"
		s.refused(granted)
		h.answer("once", "read /work/.env")
		h.want(s.bash(granted).text, h.Secret)
		h.want(h.read("late"), "Permission denied")
	})
}

func TestStopEndsAProcessWhoseFirstThreadHasExited(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.Must(strayProgram + "; mkfifo out")
		s := h.serve()
		job := s.ok("process_start", args{"command": "./stray > out 2>&1 & exec sleep 1000"})
		reader := s.begin("bash", args{"command": "{ read -r; echo > up; cat; } < out"})
		h.awaitFile("up")
		s.ok("process_stop", args{"process_id": job.ProcessID})
		if o := s.await(reader); o.ReturnCode != 0 {
			h.Errorf("the pipe's writer lives on: %s", o.text)
		}
	})
}
