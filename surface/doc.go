// Package surface is the vocabulary of AHCP 1.0: the package in which a vendor describes software, the schemas of its
// commands, the request that calls one, and the envelope and codes that answer.
package surface

// Version is the version of AHCP that this package implements.
const Version = "1.0"
