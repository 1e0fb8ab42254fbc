// Package early turns any program that imports it into a native sandbox's guest,
// when that is what it was started as, without waiting for main.
//
// Go initialises packages in the order of their names, as their imports allow.
// One that does without net comes before regexp, and so before the Docker
// client and HCL, whose set-up would double the guest's start-up time. A test
// keeps net out of the guest.
package early
