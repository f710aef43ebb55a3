package process

import (
	"testing"

	"github.com/volley/volley/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
