package cli

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"

	"supervisor/internal/contrib/walls"
	"supervisor/internal/plugin"
	"supervisor/internal/policy"
	"supervisor/internal/sys"
)

// Plugins returns the project's enabled plugins, sorted by id. It does not read the policy.
func (s *Setting) Plugins() (enabled []plugin.Enabled, warnings []string) {
	store, err := s.findPluginStore()
	if err != nil {
		return nil, nil
	}
	if _, err := os.Lstat(store.File()); err != nil { // the common case, at one call
		return nil, nil
	}
	if err := s.checkPluginStore(store); err != nil {
		return nil, []string{"no plugin is loaded: " + err.Error()}
	}
	enabled, warnings = store.Enabled()
	if as := s.Workspace.Identity; as.UID != s.Host.UID {
		for _, e := range enabled {
			if err := os.Lchown(e.DataFolder, as.UID, as.GID); err != nil {
				warnings = append(warnings, fmt.Sprintf("the plugin %s cannot use its data folder: %v", e.Manifest.ID, err))
			}
		}
	}
	return enabled, warnings
}

// profiles returns the agents of the project's enabled plugins.
func (s *Setting) profiles() []policy.Profile {
	enabled, _ := s.Plugins() // a plugin that does not load has no agent, which stops a start that names one
	return walls.Profiles(enabled)
}

// withPluginsServers returns a copy of a policy with all the servers that "serve" would start, and says which it would not.
func (s *Setting) withPluginsServers(pol *policy.Policy) *policy.Policy {
	enabled, warnings := s.Plugins()
	servers, leftOut := walls.Servers(enabled, pol)
	for _, warning := range slices.Concat(warnings, leftOut) {
		Say(warning)
	}
	whole := *pol
	whole.Servers = slices.Concat(pol.Servers, servers)
	return &whole
}

// PluginStore returns the project's store, unless a jail could write it.
func (s *Setting) PluginStore() (plugin.Store, error) {
	store, err := s.findPluginStore()
	if err == nil {
		err = s.checkPluginStore(store)
	}
	return store, err
}

func (s *Setting) findPluginStore() (plugin.Store, error) {
	stores := s.Host.OwnPath(plugin.StoresPath)
	if stores == "" {
		return plugin.Store{}, errors.New("there is no home folder to keep plugins in; set HOME or XDG_STATE_HOME")
	}
	tree := plugin.TreeOf(s.Workspace.Dir(), s.Host.Real(s.Host.OwnPath(".")))
	return plugin.NewStore(s.Host.Real(stores), s.Host.MainTree(tree), tree), nil
}

// checkPluginStore keeps this invariant: nothing that a jail or a clone wrote counts as a person's
// review. Checked by TestAJailCannotEnableAPlugin.
func (s *Setting) checkPluginStore(store plugin.Store) error {
	stores, home := s.Host.OwnPath(plugin.StoresPath), s.Host.OwnPath(".")
	reach := s.Workspace.Reach(s.Host, &policy.Policy{})
	wasInReach := reach.Covers(stores)
	if stores == path.Join(home, plugin.StoresPath) && sys.Within(store.Folder, s.Host.Real(home)) {
		// Every jail hides the usual place, so an earlier one with a root in the home folder did no harm.
		wasInReach = reach.Redirects(stores) || s.Workspace.RootAbove(s.Host.Real(home)) != ""
	}
	if wasInReach || s.reaches(stores) || sys.Within(store.Folder, store.Project) || sys.Within(store.Folder, store.Tree) {
		return fmt.Errorf("plugins are kept in %s, which lies in a workspace; work in a project's folder, or set XDG_STATE_HOME to a folder outside", stores)
	}
	return nil
}
