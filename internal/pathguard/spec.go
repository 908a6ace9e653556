// Package pathguard decides what a jail may do to a path, and does it on handles.
//
// Rules is the pure half: it maps a real absolute path to a verdict. Guard is
// the applying half: it resolves a caller's path to pinned handles, asks Rules
// about what it found, and acts on those same handles.
package pathguard

// Zone is the kind of place that a path lies in.
type Zone uint8

// The zones. The zero value is closed.
const (
	Outside  Zone = iota
	System        // read-only, and for root only what everyone may read
	ReadOnly      // toolchains, and the rest of the repository around a root
	Root          // the workspace
	Cache         // writable and lasting, but with no secret files
	Private       // gone with the jail, so no rule applies
	Device
	Proc
)

// Withdrawn is where a lent mount goes that is still in use when its grant ends. The
// anchors of its old path do not follow it, so nothing there is ever opened or asked for.
const Withdrawn = "/.withdrawn"

// Area puts a path and everything beneath it in a zone. The deepest area wins.
type Area struct {
	Path   string
	Zone   Zone
	Origin string
	// Temporary marks a private folder for scratch files, as against one for settings.
	Temporary bool
	// OfImage marks a part of a container's image. No grant opens it: the host has something else at its path.
	OfImage bool
	// Lent marks an area that only a call with an Opening may use.
	Lent bool
	// Late marks one that came after the start. The folders on the way to it are no part of the jail's plan.
	Late bool
	// Shared marks a private folder that is the host's own. The jail may use only the entries that it made.
	Shared bool
	// NoPrograms marks a shared folder in which nothing can be executed.
	NoPrograms bool
	// Upper marks a cache of the host's, and names the folder that takes the jail's changes to it.
	Upper string
}

// Mark is what an anchor says about its path.
type Mark uint8

// The marks. The first three cover everything beneath the path too.
const (
	Hidden     Mark = iota // no access
	Protected              // readable only
	Expected               // refusals are not printed
	Secret                 // the target of a secret file's link
	GitDir                 // a repository that is not named like one
	GitConfig              // a file that a repository's config includes
	LineTokens             // the target of a link such as .npmrc
	GitTokens              // the target of a link such as .gitconfig
	// WorkTree is a folder that the host's git may enter, as a work tree or a remote. It may move away, but
	// neither a link nor a bare repository may take its place.
	WorkTree
	// Checkout is a WorkTree that a repository has. Git resolves a remote's relative path from it.
	Checkout
	// Unprotected ends the protection of the folders above it.
	Unprotected
	// Unhidden ends the hiding of the folders above it.
	Unhidden
	// Pinned keeps the folders above from being renamed, so that no other file can take a granted name.
	Pinned
	// Instructions is a file that an agent reads outside the jail. It may change or move away, but it may be a
	// link only to another such file: the agent would follow one to a secret.
	Instructions
	// FolderOnly is an import of an instruction file that names a folder, or nothing yet. A folder there may change
	// or move away, but no file may be made or written: the agent would import it, and whatever that names.
	FolderOnly
	markCount
)

// Anchor marks one absolute path, in any letter case. The path need not exist.
type Anchor struct {
	Path   string
	Mark   Mark
	Origin string
}

// Pattern matches a file name, in any letter case, with the syntax of path.Match.
type Pattern struct {
	Text   string
	Origin string
}

// StandIn says which secret files are read as a stand-in, and with what values. See dotenv.Sources.
type StandIn struct {
	Names                       []Pattern
	Values, PublicKeys, Guesses []string
}

// Spec is the rules as data. It travels from the supervisor to the jail's init.
type Spec struct {
	Areas   []Area
	Anchors []Anchor
	// Tops are the folders whose own secret files are also guarded by inode.
	Tops []string
	// GitFolders, if set, marks every .git and *.git in the roots and readable folders as Hidden or Protected. It has no path.
	GitFolders *Anchor

	SecretNames, Templates, PackageFolders, ExpectedNames, ProbedNames []Pattern

	StandIn StandIn
	// StandInValues are the placeholders of secrets, as "NAME=VALUE". StandIn.Values come before them.
	StandInValues []string

	GitTokenFiles, LineTokenFiles []Pattern
	GitTokenKeys, LineTokenKeys   []string
	GitSettable, GitRemovable     []string

	Tools []ToolRules

	// Folder is the private one of a jail that shares the host, and empty in any other. Beneath
	// it lie the paths of Home, which is the user's, and of each of Copies.
	Folder, Home string
	Copies       []string

	// FoldsCase says that a root is on a file system that ignores letter case.
	FoldsCase bool
	// AsRoot says that root started the jail. Root owns the system's files, so
	// permission bits alone would not keep it from them.
	AsRoot bool
}
