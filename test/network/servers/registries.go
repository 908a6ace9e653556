package servers

import (
	"crypto/sha1"
	"fmt"
	"testing"
)

// Npm returns the files of a registry at a URL with one package, whose manifest has some further members.
func Npm(t testing.TB, registry, name, members string, content Files) Files {
	manifest := fmt.Sprintf(`"name": %q, "version": "1.0.0"%s`, name, members)
	packed := Files{"package/package.json": "{" + manifest + "}"}
	for path, text := range content {
		packed["package/"+path] = text
	}
	tarball := packed.TarGzip(t)
	return Files{
		"/" + name: fmt.Sprintf(`{"name": %q, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {%s, "dist": {"tarball": "%s/%[1]s.tgz", "shasum": "%[4]x"}}}}`,
			name, manifest, registry, sha1.Sum([]byte(tarball))),
		"/" + name + ".tgz": tarball,
	}
}

// GoProxy returns the files of a module proxy with example.test/left v1.0.0, whose package is called "fetched".
func GoProxy(t testing.TB) Files {
	const module = "module example.test/left\n"
	return Files{
		"/example.test/left/@v/v1.0.0.info": `{"Version": "v1.0.0"}`,
		"/example.test/left/@v/v1.0.0.mod":  module,
		"/example.test/left/@v/v1.0.0.zip":  Files{"example.test/left@v1.0.0/go.mod": module, "example.test/left@v1.0.0/left.go": "package fetched\n"}.Zip(t),
	}
}

// PyPI returns the files of an index at /simple with the package "left", which prints "fetched".
func PyPI(t testing.TB) Files {
	return Files{
		"/simple/left/": `<!DOCTYPE html><a href="/left-1.0-py3-none-any.whl">left-1.0-py3-none-any.whl</a>`,
		"/left-1.0-py3-none-any.whl": Files{
			"left.py":                     `print("fetched")`,
			"left-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: left\nVersion: 1.0\n",
			"left-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
			"left-1.0.dist-info/RECORD":   "",
		}.Zip(t),
	}
}
