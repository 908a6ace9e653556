// Package gitfile reads git's own files (config, index and pointer files) and
// judges changes to a config.
//
// Every input is hostile. The package opens no file, does no work at start-up,
// and takes time and memory linear in the size of its input.
package gitfile
