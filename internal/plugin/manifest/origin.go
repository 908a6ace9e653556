package manifest

// Origin names the plugin where a rule's file and line would stand.
func (m *Manifest) Origin() string { return "the plugin " + m.ID }
