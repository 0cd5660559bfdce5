module example.com/web

go 1.26

require kubeling v0.0.0

// In your project: ./node_modules/kubeling/clients/go
replace kubeling => ../../clients/go
