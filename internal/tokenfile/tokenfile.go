// Package tokenfile hides credentials that live inside otherwise useful config
// files, and puts them back when a jail has edited what it was shown.
//
// Every input is hostile. The package opens no file, does no work at start-up,
// takes time and memory linear in its input, and quotes no input in an error.
package tokenfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

// Format is the syntax of a file. The zero value is invalid.
type Format uint8

const (
	// Git is git's config syntax.
	Git Format = iota + 1
	// Lines is "key = value", "key: value" or "key value" text with optional
	// [sections]: .npmrc, pip.conf, Cargo's config.toml, gradle.properties.
	Lines
	// Maven is settings.xml. It can be viewed but not edited.
	Maven
)

// View returns data without the entries whose key matches keys, commented-out
// ones included, and without the credentials in any URL. An empty value is no
// token, nor in Lines is a reference like ${NPM_TOKEN}. If there is nothing to
// hide, view is data itself and hid is false. A file that is not text, or a git
// config that does not parse, is an error.
func View(f Format, keys Keys, data []byte) (view []byte, hid bool, err error) {
	if f == Maven {
		view, err = viewMaven(keys, data)
	} else {
		var doc document
		doc, err = parse(f, keys, data)
		view = doc.view()
	}
	if err != nil {
		return nil, false, err
	}
	if bytes.Equal(view, data) {
		return data, false, nil
	}
	return view, true, nil
}

// Restore takes edited, a changed copy of the View of original, and returns it
// with the hidden things put back. An unchanged view gives original itself.
//
// A left-out entry returns to its own section, which is made again if the edit
// removed it, unless the edit sets that key itself. A URL's credentials return
// only to an entry with the same key and the same visible value, so that they
// cannot be moved to another host. In git's syntax its subsection may have been renamed.
//
// Invariant: a View of the result shows nothing that the View of original hid.
// An edit that would break this is an error. Checked by FuzzRestore.
func Restore(f Format, keys Keys, original, edited []byte) ([]byte, error) {
	view, hid, err := View(f, keys, original)
	switch {
	case err != nil:
		return nil, err
	case bytes.Equal(view, edited):
		return original, nil
	case !hid:
		return edited, nil
	case f == Maven:
		return nil, errors.New("a Maven file with hidden parts cannot be edited")
	}
	before, err := parse(f, keys, original)
	if err != nil {
		return nil, err
	}
	after, err := parse(f, keys, edited)
	if err != nil {
		return nil, fmt.Errorf("the edited file is not valid: %w", err)
	}
	planned := merge(before, after, f == Git)
	result := planned.text()
	if reread, err := parse(f, keys, result); err != nil || !reread.readsAs(planned) {
		return nil, errors.New("the edit would change how a hidden credential is read")
	}
	return result, nil
}

func parse(f Format, keys Keys, data []byte) (document, error) {
	switch f {
	case Git:
		return parseGit(keys, data)
	case Lines:
		return parseLines(keys, data)
	default:
		return document{}, errors.New("unknown file format")
	}
}

// checkText refuses encodings in which a key would go unrecognised.
func checkText(text string) error {
	if strings.Contains(text, "\x00") || strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		return errors.New("the file is not UTF-8 or ASCII text")
	}
	return nil
}
