// Checks a box's checkpoints and proofs, given as JSON on standard input, with Go's own transparency log packages.
package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type input struct {
	Key        string
	Notes      []string
	Inclusions []struct {
		Checkpoint, Line string
		Index            int64
		Hashes           tlog.RecordProof
	}
	Consistencies []struct {
		Old, New string
		Hashes   tlog.TreeProof
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func open(signed string, verifier note.Verifier) tlog.Tree {
	opened, err := note.Open([]byte(signed), note.VerifierList(verifier))
	must(err)
	lines := strings.Split(opened.Text, "\n")
	if len(lines) != 4 || lines[0] != verifier.Name() {
		log.Fatal("not a checkpoint of this origin")
	}
	size, err := strconv.ParseInt(lines[1], 10, 64)
	must(err)
	root, err := tlog.ParseHash(lines[2])
	must(err)
	return tlog.Tree{N: size, Hash: root}
}

func main() {
	var given input
	must(json.NewDecoder(os.Stdin).Decode(&given))
	verifier, err := note.NewVerifier(given.Key)
	must(err)
	for _, signed := range given.Notes {
		_, err := note.Open([]byte(signed), note.VerifierList(verifier))
		must(err)
	}
	for _, proof := range given.Inclusions {
		tree := open(proof.Checkpoint, verifier)
		entry := sha256.Sum256([]byte(proof.Line))
		must(tlog.CheckRecord(proof.Hashes, tree.N, tree.Hash, proof.Index, tlog.RecordHash(entry[:])))
	}
	for _, proof := range given.Consistencies {
		before, after := open(proof.Old, verifier), open(proof.New, verifier)
		must(tlog.CheckTree(proof.Hashes, after.N, after.Hash, before.N, before.Hash))
	}
	fmt.Println(len(given.Notes), len(given.Inclusions), len(given.Consistencies))
}
