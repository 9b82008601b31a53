// Package profiletest tests the areas that work on Chrome's profile. They are tested together so that they share a browser.
package profiletest
