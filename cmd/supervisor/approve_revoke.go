package main

import (
	"cmp"
	"fmt"

	"supervisor/internal/approval"
	"supervisor/internal/jail/plan"
	"supervisor/internal/policy"
)

// revokeGrant does the files first, so that no supervisor that starts meanwhile gets the grant.
func revokeGrant(desks approval.Desks, id string) error {
	saved := false
	err := eachSavedGrant(func(file string, g policy.Grant) error {
		if approval.GrantID(g) != id {
			return nil
		}
		saved = true
		return policy.ForgetGrant(file, g)
	})
	holders, failed := desks.Revoke(id)
	switch err = cmp.Or(failed, err); {
	case err != nil:
		return fmt.Errorf("%s may still hold somewhere (running supervisors that dropped it: %d): %w", id, holders, err)
	case !saved && holders == 0:
		return fmt.Errorf(`there is no grant %s; see "supervisor approve --list"`, id)
	}
	fmt.Printf("Revoked %s (running supervisors that held it: %d).\n", id, holders)
	return nil
}

// eachSavedGrant reads only the user's config, so that it works from any folder, trusted or not.
func eachSavedGrant(visit func(file string, g policy.Grant) error) (err error) {
	for _, file := range ownPaths(policy.UserConfigPath) {
		pol, failed := policy.Load(policy.Sources{UserConfig: file, Home: plan.NewHost().OwnPath(".")})
		if err = cmp.Or(err, failed); failed == nil {
			for _, g := range pol.Calls.Grants {
				err = cmp.Or(err, visit(file, g))
			}
		}
	}
	return err
}
