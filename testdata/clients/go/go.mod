module suite

go 1.26

require kubeling v0.0.0

replace kubeling => ./node_modules/kubeling/clients/go
