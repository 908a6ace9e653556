package policy

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

const (
	activeAlias = "active"
	mistral     = "mistral"
	openAIStyle = "openai"
)

// classifier chooses the models that smart-approve asks, or returns nil if there is none.
func (l *loader) classifier() *Classifier {
	models := l.classifierModels()
	if len(models) == 0 {
		return nil
	}
	c := &Classifier{Models: models}
	if file := l.from.VibeHome + "/.env"; l.from.VibeHome != "" && !l.from.VibeHomeInRoot && (l.from.InRoot == nil || !l.from.InRoot(file)) {
		c.KeyFile = file
	}
	return c
}

func (l *loader) classifierModels() (models []Model) {
	s := l.settings
	active := s.last(keyActiveModel, "")
	if chosen := s.last(keyClassifier, ""); chosen.Value != "" {
		alias := chosen
		if chosen.Value == activeAlias {
			alias.Value = active.Value
		}
		model, err := s.model(alias)
		if err == nil {
			return []Model{model}
		}
		l.warn("%s: smart-approve chooses its model by itself, because %v", chosen.Origin, err)
	}
	fast, fastErr := s.fastModel(s.last(keyModelProvider, active.Value).Value)
	if fastErr == nil {
		models = append(models, fast)
	}
	own, ownErr := s.model(active)
	if ownErr == nil && (own.Name != fast.Name || own.Provider != fast.Provider) {
		models = append(models, own)
	}
	if len(models) == 0 {
		l.warn("smart-approve has no model, so a person decides each call: %v, and %v; set smart_approve in [utility_models]", fastErr, ownErr)
	}
	return models
}

// fastModel finds the small model at a Mistral provider, preferably at that of the session.
func (s settings) fastModel(sessionsProvider string) (Model, error) {
	provider := mistral
	if s.last(keyBackend, sessionsProvider).Value == mistral {
		provider = sessionsProvider
	}
	name := s.last(keyFastModel, "")
	return s.modelAt(name, name.Value, provider)
}

// model finds one of [[models]] by its alias.
func (s settings) model(alias Entry) (Model, error) {
	provider := s.last(keyModelProvider, alias.Value).Value
	switch {
	case alias.Value == "":
		return Model{}, errors.New("active_model is not set")
	case provider == "":
		return Model{}, fmt.Errorf("none of [[models]] has the alias %q and a provider", alias.Value)
	}
	return s.modelAt(alias, cmp.Or(s.last(keyModelName, alias.Value).Value, alias.Value), provider)
}

func (s settings) modelAt(alias Entry, name, provider string) (Model, error) {
	allowed, defined := s.list(keyAllowedModels, ""), s.last(keyProviderName, provider).Origin
	base, style := s.last(keyAPIBase, provider).Value, cmp.Or(s.last(keyAPIStyle, provider).Value, openAIStyle)
	switch {
	case len(allowed) > 0 && matching(allowed, alias.Value) == nil && matching(allowed, name) == nil:
		return Model{}, fmt.Errorf("allowed_models (%s) excludes %q", allowed[0].Origin, alias.Value)
	case defined == "":
		return Model{}, fmt.Errorf("none of [[providers]] has the name %q", provider)
	case style != openAIStyle:
		return Model{}, fmt.Errorf("the provider %q (%s) has api_style %q and only %q is spoken", provider, defined, style, openAIStyle)
	case !strings.HasPrefix(base, "https://") && !strings.HasPrefix(base, "http://"):
		return Model{}, fmt.Errorf("the provider %q (%s) needs an api_base that starts with https:// or http://", provider, defined)
	}
	model := Model{
		Name: name, Provider: provider, APIBase: strings.TrimRight(base, "/"),
		KeyVariable: s.last(keyKeyVariable, provider).Value, Origin: alias.Origin,
	}
	if headers := s.list(keyHeaders, provider); len(headers) > 0 {
		model.Headers = headers.Values()
	}
	return model, nil
}
