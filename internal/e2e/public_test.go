package e2e

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var publicPackages = []string{"onlooker/daemon", "onlooker/policy", "onlooker/proxy", "onlooker/receipts", "onlooker/witness"}

// goOffline runs the go command in a folder, and returns what it printed.
func goOffline(t *testing.T, dir string, arguments ...string) string {
	t.Helper()
	var complaints strings.Builder
	command := exec.CommandContext(t.Context(), "go", arguments...)
	command.Dir, command.Stderr = dir, &complaints
	command.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	output, err := command.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", arguments[0], err, &complaints)
	}
	return string(output)
}

func TestAnotherModuleImplementsThePublicInterfaces(t *testing.T) {
	root := strings.TrimSpace(goOffline(t, ".", "list", "-m", "-f", "{{.Dir}}"))
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/outside")); err != nil {
		t.Fatal(err)
	}
	// The module starts from our own requirements, so that it needs no download.
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	goOffline(t, dir, "mod", "edit", "-module=outside.test", "-require=onlooker@v0.0.0", "-replace=onlooker="+root)

	const want = `gate POST order 4817
request POST text/plain
sync
upload order 4817
sync
response 200
end saved order 4817
client saved order 4817
`
	if got := goOffline(t, dir, "run", "."); got != want {
		t.Errorf("the program printed:\n%s\nwant:\n%s", got, want)
	}
}

// testdata/api/v1.txt lists what a program could use of version 1. NEVER REGENERATE IT: a line that no longer
// holds is a program that no longer builds. Adding to the API needs no change here.
func TestTheReleasedAPIStillStands(t *testing.T) {
	frozen, err := os.ReadFile("testdata/api/v1.txt")
	if err != nil {
		t.Fatal(err)
	}
	released := map[string]bool{}
	for line := range strings.Lines(string(frozen)) {
		name, _, _ := strings.Cut(line, ": ")
		released[name] = true
	}
	current := describeAPI(t, ".", func(name string) bool { return released[name] })
	for line := range strings.Lines(string(frozen)) {
		name, was, _ := strings.Cut(strings.TrimSpace(line), ": ")
		switch now := current[name]; {
		case now == nil:
			t.Errorf("%s is gone; it was %s", name, was)
		case !slices.Contains(now, was):
			t.Errorf("%s was %s, and is now %s", name, was, strings.Join(now, " or "))
		}
	}
}

// api describes the public packages' exported names, and the fields and methods of every type that they lead to.
//
// A type goes by its released public name, wherever it is defined now. A type that was released without
// one goes by "internal." and its own name. So moving a type to another package changes nothing.
type api struct {
	// entries has a name's description. It has several if internal types in two packages share a name.
	entries     map[string][]string
	publicNames map[*types.TypeName]string
	described   map[string]bool
}

func describeAPI(t *testing.T, dir string, isReleased func(name string) bool) map[string][]string {
	a := api{map[string][]string{}, map[*types.TypeName]string{}, map[string]bool{}}
	objects := slices.DeleteFunc(exportedObjects(t, dir), func(o types.Object) bool { return !isReleased(qualified(o)) })
	for _, object := range objects {
		_, isType := object.(*types.TypeName)
		named, isNamed := types.Unalias(object.Type()).(*types.Named)
		if isType && isNamed && a.publicNames[named.Obj()] == "" {
			a.publicNames[named.Obj()] = qualified(object)
		}
	}
	for _, object := range objects {
		switch name := qualified(object); object.(type) {
		case *types.TypeName:
			a.add(name, "type "+a.spell(object.Type()))
		case *types.Const:
			a.add(name, "const "+a.spell(object.Type()))
		case *types.Var:
			a.add(name, "var "+a.spell(object.Type()))
		default:
			a.add(name, a.spell(object.Type()))
		}
	}
	return a.entries
}

func qualified(object types.Object) string { return object.Pkg().Name() + "." + object.Name() }

// exportedObjects reads the public packages from the compiler's export data.
func exportedObjects(t *testing.T, dir string) (objects []types.Object) {
	open := func(path string) (io.ReadCloser, error) {
		return os.Open(strings.TrimSpace(goOffline(t, dir, "list", "-export", "-f", "{{.Export}}", path)))
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", open)
	for _, path := range publicPackages {
		imported, err := packages.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range imported.Scope().Names() {
			if token.IsExported(name) {
				objects = append(objects, imported.Scope().Lookup(name))
			}
		}
	}
	return objects
}

func (a api) add(name, description string) { a.entries[name] = append(a.entries[name], description) }

// spell writes a type without aliases or the names of parameters, and describes each type of ours that it meets.
func (a api) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return a.spellNamed(t)
	case *types.Pointer:
		return "*" + a.spell(t.Elem())
	case *types.Slice:
		return "[]" + a.spell(t.Elem())
	case *types.Map:
		return "map[" + a.spell(t.Key()) + "]" + a.spell(t.Elem())
	case *types.Signature:
		parameters := a.spellAll(t.Params())
		if t.Variadic() {
			parameters += "..."
		}
		return strings.TrimSuffix(fmt.Sprintf("func(%s) (%s)", parameters, a.spellAll(t.Results())), " ()")
	case *types.Interface:
		// All methods go on one line, because a new one would break the programs that implement it.
		var methods []string
		for method := range t.Methods() {
			methods = append(methods, method.Name()+" "+a.spell(method.Type()))
		}
		return "interface{" + strings.Join(methods, "; ") + "}"
	default:
		return t.String()
	}
}

func (a api) spellAll(variables *types.Tuple) string {
	var spelled []string
	for variable := range variables.Variables() {
		spelled = append(spelled, a.spell(variable.Type()))
	}
	return strings.Join(spelled, ", ")
}

func (a api) spellNamed(t *types.Named) string {
	if !strings.HasPrefix(t.String(), "onlooker/") {
		return t.String()
	}
	name, isPublic := a.publicNames[t.Obj()]
	if !isPublic {
		name = "internal." + t.Obj().Name()
	}
	if a.described[t.String()] {
		return name
	}
	a.described[t.String()] = true
	if fields, isStruct := t.Underlying().(*types.Struct); isStruct {
		a.addFields(name, fields)
	} else {
		a.add(name, "underlying "+a.spell(t.Underlying()))
	}
	for receiver, methodsOf := range map[string]types.Type{name: t, "(*" + name + ")": types.NewPointer(t)} {
		for method := range types.NewMethodSet(methodsOf).Methods() {
			if method.Obj().Exported() {
				a.add(receiver+"."+method.Obj().Name(), a.spell(method.Type()))
			}
		}
	}
	return name
}

// addFields adds a struct's exported fields, with those that an unexported embedded struct gives it.
func (a api) addFields(owner string, fields *types.Struct) {
	for field := range fields.Fields() {
		inner, isStruct := field.Type().Underlying().(*types.Struct)
		if field.Exported() {
			a.add(owner+"."+field.Name(), "field "+a.spell(field.Type()))
		} else if field.Embedded() && isStruct {
			a.addFields(owner, inner)
		}
	}
}
