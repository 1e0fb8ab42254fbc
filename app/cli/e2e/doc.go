// Package e2e tests the built program as a user would, on every real provider.
// It has no code but its tests, which need Linux and what scripts/test installs.
package e2e
