package grants

import (
	"testing"

	"supervisor/test/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }
