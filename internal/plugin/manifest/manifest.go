// Package manifest reads plugin.json. What Parse returns has passed every rule, so its
// references resolve and each permission that a contribution uses is declared at the root.
package manifest

import "slices"

// FileName is the manifest's name at the top of a package.
const FileName = "plugin.json"

// Manifest is a valid plugin.json. Its text is the author's: pass it through internal/text before a person sees it.
type Manifest struct {
	ID           string      `json:"id"`
	Name         string      `json:"name"`
	Version      string      `json:"version"`
	Description  string      `json:"description,omitempty"`
	Permissions  Permissions `json:"permissions"`
	Instructions string      `json:"instructions,omitempty"`
	Tools        []Alias     `json:"tools,omitempty"`
	Skills       []Profile   `json:"skills,omitempty"`
	Commands     []Command   `json:"commands,omitempty"`
	Agents       []Profile   `json:"agents,omitempty"`
	UI           []Widget    `json:"ui,omitempty"`
	MCP          []Server    `json:"mcp,omitempty"`
	Publisher    *Publisher  `json:"publisher,omitempty"`
	// Signature is empty, or 64 bytes that Parse has not verified.
	Signature []byte `json:"signature,omitempty"`
}

// Exposed returns the name under which a client sees a contribution. A plugin's id holds
// no underscore, so no two plugins can give one name.
func (m *Manifest) Exposed(id string) string { return m.ID + "_" + id }

// BuiltIn returns the built-in tool behind an entry of a Profile's Tools.
func (m *Manifest) BuiltIn(tool string) string {
	if i := slices.IndexFunc(m.Tools, func(a Alias) bool { return a.ID == tool }); i >= 0 {
		return m.Tools[i].Target
	}
	return tool
}

// Alias is another name for a built-in tool.
type Alias struct {
	ID string `json:"id"`
	// Target is one of BuiltInTools, and Permissions are exactly what that needs.
	Target      string      `json:"target"`
	Description string      `json:"description,omitempty"`
	Permissions Permissions `json:"permissions"`
}

// Profile is a skill or an agent.
type Profile struct {
	ID string `json:"id"`
	// Name is the id if the author gave none.
	Name         string `json:"name"`
	Description  string `json:"description,omitempty"`
	Instructions string `json:"instructions,omitempty"`
	// Tools are built-in tools or, for a skill, also ids of the plugin's aliases. An agent with none has none.
	Tools []string `json:"tools"`
	// Permissions hold all that the tools need.
	Permissions Permissions `json:"permissions"`
}

// Command is the draft of a task.
type Command struct {
	ID          string `json:"id"`
	Title       string `json:"title"`
	Description string `json:"description,omitempty"`
	Prompt      string `json:"prompt"`
}

// WidgetKind says which fields of a Widget are set.
type WidgetKind string

// The kinds of widget.
const (
	TextWidget     WidgetKind = "text"      // Text
	KeyValueWidget WidgetKind = "key_value" // Items
	BadgeWidget    WidgetKind = "badge"     // Text
	CommandWidget  WidgetKind = "command"   // Command, the id of one of the plugin's
	AgentWidget    WidgetKind = "agent"     // Agent, likewise
)

// Widget is static text for a client to show. It is never markup.
type Widget struct {
	ID      string     `json:"id"`
	Kind    WidgetKind `json:"type"`
	Title   string     `json:"title,omitempty"`
	Text    string     `json:"text,omitempty"`
	Items   []Item     `json:"items,omitempty"`
	Command string     `json:"command,omitempty"`
	Agent   string     `json:"agent,omitempty"`
}

// Item is one row of a KeyValueWidget.
type Item struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Server is an MCP server on stdio. It starts in the reviewed copy's folder, and its walls come from the root's permissions.
type Server struct {
	ID          string     `json:"id"`
	Description string     `json:"description,omitempty"`
	Command     string     `json:"command"`
	Args        []string   `json:"args,omitempty"`
	Environment []Variable `json:"environment,omitempty"`
	// Hosts have passed hostrule.ParseAllow.
	Hosts []string `json:"hosts,omitempty"`
}

// Variable is one that the user gives a value. Servers of one plugin that name the same variable share its value.
type Variable struct {
	Name        string `json:"name"`
	Label       string `json:"label,omitempty"`
	Description string `json:"description,omitempty"`
	Required    bool   `json:"required"`
	Secret      bool   `json:"secret"`
}

// Publisher is what the author says of themselves. Only the key can be checked.
type Publisher struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
	URL  string `json:"url,omitempty"`
	// PublicKey is empty, or the 32 bytes of an Ed25519 key.
	PublicKey []byte `json:"publicKey,omitempty"`
}
